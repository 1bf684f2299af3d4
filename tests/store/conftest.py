from contextlib import closing

import pytest
from support import services

from iterant.store.opening import open_store


@pytest.fixture(params=["sqlite", "postgres"])
def address(request, tmp_path):
    """Of a store that has never been opened."""
    if request.param == "sqlite":
        return str(tmp_path / "runs.db")
    return services.postgres().new_database()


@pytest.fixture
def store(address):
    with closing(open_store(address)) as opened:
        yield opened
