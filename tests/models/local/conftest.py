import pytest
from support.hub import Hub


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """These models are too small to gain from more, and other tests run beside them."""
    monkeypatch.setenv("ITERANT_LOCAL_THREADS", "1")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ITERANT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def hub(cache, monkeypatch):
    with Hub() as served:
        monkeypatch.setenv("HF_ENDPOINT", served.url)
        monkeypatch.setenv("HF_TOKEN", "a-test-token")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield served
