import pytest

from iterant.workspace.snapshots import Snapshots


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def snapshots(root, iterant_home):
    return Snapshots(root, iterant_home, "run-1")
