import pytest


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr("iterant.models.retry.FIRST_WAIT", 0.001)
