"""Runs on many machines. Temporal says which worker takes a run; the store holds all the rest."""

from iterant import extras
from iterant.api.launch import Runner
from iterant.store.runs import Store


async def connect(address: str, store: Store) -> Runner:
    """A runner that hands its jobs to this store's workers.

    Cancelling a call of `run` cancels the run, unless the reason given is `handover.LEAVE`.
    """
    require_temporal()
    from iterant.fronts.fleet.submitter import Submitter

    return await Submitter.open(address, store)


def require_temporal() -> None:
    extras.require("fleet", "--temporal")
