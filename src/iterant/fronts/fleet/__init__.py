"""Runs on many machines. Temporal says which worker takes a run; the store holds all the rest."""

from importlib.util import find_spec

from iterant.api.launch import Runner
from iterant.errors import UsageError
from iterant.store.runs import Store


async def connect(address: str, store: Store) -> Runner:
    """A runner that hands its jobs to this store's workers.

    Cancelling a call of `run` cancels the run, unless the reason given is `handover.LEAVE`.
    """
    require_temporal()
    from iterant.fronts.fleet.submitter import Submitter

    return await Submitter.open(address, store)


def require_temporal() -> None:
    if not find_spec("temporalio"):
        raise UsageError("--temporal needs an extra; run pip install 'iterant[fleet]'.")
