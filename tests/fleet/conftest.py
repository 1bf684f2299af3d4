from contextlib import closing

import pytest
from support.fleet import LEASE, Fleet

import iterant.fronts.fleet
from iterant.store.opening import open_store


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as made:
        yield made


@pytest.fixture
def store(fleet, monkeypatch):
    monkeypatch.setenv("ITERANT_LEASE", LEASE)
    with closing(open_store(fleet.store)) as opened:
        yield opened


@pytest.fixture
async def runner(fleet, store):
    connected = await iterant.fronts.fleet.connect(fleet.address, store)
    yield connected
    await connected.close()
