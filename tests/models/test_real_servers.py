"""The adapters against real llama-server and Ollama processes, which these tests start.

Opt in with ITERANT_TEST_GGUF=FILE, and have `llama-server` and `ollama` on the PATH.
"""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager

import pytest
from support.talk import READ, VERDICT, Talk, answered

from iterant.models.base import Message, ModelError
from iterant.models.registry import open_model
from iterant.models.replies import read_json

GGUF = os.environ.get("ITERANT_TEST_GGUF")
CONTEXT = 1024
pytestmark = [
    pytest.mark.real_model,
    pytest.mark.skipif(not GGUF, reason="ITERANT_TEST_GGUF names no model file"),
]


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on the PATH")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, ready_url, log, env=None):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with log.open("w") as output:
        process = subprocess.Popen(command, env=env, stdout=output, stderr=output)
    try:
        for _ in range(600):
            assert process.poll() is None, log.read_text()
            try:
                direct.open(ready_url, timeout=5).close()
                break
            except OSError:
                time.sleep(0.2)
        yield
    finally:
        process.terminate()
        process.wait(30)


@contextmanager
def llama_server(folder):
    port = free_port()
    origin = f"http://127.0.0.1:{port}"
    options = f"--host 127.0.0.1 --port {port} -c {CONTEXT} -np 1 -t 2 --offline".split()
    with serving(
        [program("llama-server"), "-m", GGUF, *options], f"{origin}/health", folder / "log"
    ):
        yield "openai:any", f"{origin}/v1"


@contextmanager
def ollama(folder):
    origin = f"http://127.0.0.1:{free_port()}"
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    env |= {"OLLAMA_HOST": origin, "OLLAMA_NO_CLOUD": "1"}
    (folder / "Modelfile").write_text(
        f"FROM {os.path.abspath(GGUF)}\nPARAMETER num_ctx {CONTEXT}\n"
    )
    with serving([program("ollama"), "serve"], f"{origin}/api/version", folder / "log", env):
        create = [program("ollama"), "create", "tried", "-f", folder / "Modelfile"]
        subprocess.run(create, env=env, check=True, capture_output=True)
        yield "ollama:tried", origin


@pytest.fixture(scope="module", params=[llama_server, ollama])
def address(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with request.param(folder) as found:
        yield found
    shutil.rmtree(folder)  # Ollama keeps a copy of the weights


@pytest.fixture
async def talk(address):
    talk = Talk(open_model(address[0], base_url=address[1]))
    yield talk
    await talk.model.close()


async def test_text_streams_with_real_usage_and_traits(talk):
    reply = await talk.ask(Message("user", "Name the capital of France."), temperature=0)
    assert "Paris" in reply.message.text == talk.heard
    assert reply.tokens.input > 10 and reply.tokens.output and not reply.tokens.estimated
    assert not reply.cut_off
    assert (talk.model.traits.small, talk.model.traits.context) == (True, CONTEXT)


async def test_the_output_limit_is_reported(talk):
    reply = await talk.ask(Message("user", "Tell a long story."), max_tokens=4, seed=1)
    assert (reply.cut_off, reply.tokens.output) == (True, 4)


async def test_a_schema_is_enforced(talk):
    schema = {**VERDICT, "additionalProperties": False}
    question = Message("user", "Is snow white?")
    reply = await talk.ask(question, schema=schema, temperature=0, max_tokens=60)
    assert isinstance(read_json(reply)["pass"], bool)


async def test_a_prompt_that_does_not_fit_is_refused_and_not_cut(talk):
    turns = [Message(role, "word " * 400) for role in ("user", "assistant") * 2]
    for history in (turns, [Message("user", "word " * 1600)]):
        with pytest.raises(ModelError) as caught:
            await talk.ask(*history, Message("user", "Go on."), max_tokens=4)
        assert (caught.value.kind, caught.value.context) == ("overflow", CONTEXT)


async def test_a_cancelled_call_frees_the_server(talk):
    long = asyncio.create_task(talk.ask(Message("user", "Count from 1 to 900."), temperature=0))
    while not talk.heard and not long.done():
        await asyncio.sleep(0.01)
    assert long.cancel()
    assert (await talk.ask(max_tokens=2)).tokens.output == 2


async def test_a_reasoning_effort_does_no_harm(talk):
    assert (await talk.ask(max_tokens=4, reasoning_effort="low")).message.text


async def test_a_tool_is_called_and_its_result_is_read(talk):
    """This needs a model that can call tools, such as SmolLM2-1.7B-Instruct."""
    task = Message("user", "Use the read tool on the file code.txt, then tell me the code in it.")
    options = {"tools": [READ], "temperature": 0, "max_tokens": 60}
    reply = await talk.ask(task, **options)
    calls = [(c.name, c.arguments.get("path"), c.problem) for c in reply.message.tool_calls]
    assert calls[:1] == [("read", "code.txt", None)], reply
    final = await talk.ask(task, *answered(reply, json.dumps("The code is 7391.")), **options)
    assert "7391" in final.message.text, final
