"""What `iterant worker` and `--temporal` say when they cannot start, and a worker's own config."""

from contextlib import closing
from dataclasses import replace

import pytest
from support import services
from support.chat_server import ChatServer
from support.command import run_iterant
from support.fleet import job

import iterant.fronts.fleet
from iterant.errors import MachineError, UsageError
from iterant.store.opening import open_store

pytest.importorskip("temporalio")


@pytest.mark.parametrize(
    "address", ["", "127.0.0.1", "127.0.0.1:0", "127.0.0.1:99999", "http://a:hunter2@127.0.0.1:1"]
)
async def test_an_address_must_be_a_host_and_a_port(address):
    with closing(open_store()) as store, pytest.raises(UsageError, match="HOST:PORT") as caught:
        await iterant.fronts.fleet.connect(address, store)
    assert "hunter2" not in str(caught.value)


def test_a_server_that_is_not_there_is_named(tmp_path):
    address = f"{services.HOST}:{services.free_port()}"
    ran = run_iterant("worker", "--temporal", address, cwd=tmp_path)
    assert (ran.code, ran.err.count("\n")) == (4, 1)
    assert f"Temporal at {address} cannot be used (Connection refused)" in ran.err


async def test_a_wrong_namespace_or_store_is_named(fleet, store, monkeypatch):
    with pytest.raises(UsageError, match="store in memory"):
        await iterant.fronts.fleet.connect(fleet.address, open_store(":memory:"))
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "nowhere")
    with pytest.raises(UsageError, match=r"nowhere.*TEMPORAL_NAMESPACE"):
        await iterant.fronts.fleet.connect(fleet.address, store)
    monkeypatch.setenv("TEMPORAL_TLS_CLIENT_CERT_PATH", str(fleet.folder / "none.pem"))
    with pytest.raises(MachineError, match="TEMPORAL_ variables"):
        await iterant.fronts.fleet.connect(fleet.address, store)


async def test_a_worker_reads_its_own_copy_of_the_config(fleet, runner, tmp_path):
    with ChatServer(["a pear"], key="sk-in-the-workers-file") as server:
        (tmp_path / "own.yml").write_text(CONFIG % server.url)
        fleet.worker("--config", "own.yml")
        asked = replace(
            job(server), options={"config": "/elsewhere/iterant.yml", "criteria": ["under 3 words"]}
        )
        assert (await runner.run(asked)).result == "a pear"


CONFIG = """
ai_provider:
  provider: openai
  model: scripted
  api_key: sk-in-the-workers-file
  base_url: %s
"""
