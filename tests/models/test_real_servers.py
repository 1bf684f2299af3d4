"""The adapters against real llama-server and Ollama processes, which these tests start.

Opt in with ITERANT_TEST_GGUF=FILE, and have `llama-server` and `ollama` on the PATH. From
conda-forge each needs an environment of its own: Ollama crashes on llama.cpp's `libggml-base`.
Use SmolLM3-3B: SmolLM2 repeats the call at the last step of `test_a_native_tool_loop`.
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
GREEDY = {"temperature": 0, "max_tokens": 60}
CONTEXT = 1024
# Each server gets one thread: several spin on each other when the machine is busy.
# llama.cpp can parse no call under a SmolLM's own template. With these, each server does.
HOW_TO_CALL = (
    "</tools>\n\nTo use a tool, reply in this format:\n"
    '<tool_call>{"name": "tool_name", "arguments": {"argument": "value"}}</tool_call>\n'
    "When you have what you need, answer without a call.<|im_end|>\n"
)
OFFER = "<|im_start|>system\nYou have access to the following tools:\n<tools>"
NO_THOUGHT = "<think>\n\n</think>\n"  # or SmolLM3 spends the whole reply on thinking
JINJA_TEMPLATE = (
    "{% if tools %}" + OFFER + "{{ tools | map(attribute='function') | list | tojson }}"
    + HOW_TO_CALL + "{% endif %}{% for m in messages %}"
    "<|im_start|>{{ 'user' if m.role == 'tool' else m.role }}\n{{ m.content or '' }}"
    "{% for c in m.tool_calls or [] %}"
    '<tool_call>{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}'
    "</tool_call>{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n" + NO_THOUGHT + "{% endif %}"
)  # fmt: skip
GO_TEMPLATE = (
    "{{ if .Tools }}" + OFFER + "{{ range .Tools }}{{ json .Function }}{{ end }}"
    + HOW_TO_CALL + "{{ end }}{{ range .Messages }}"
    '<|im_start|>{{ if eq .Role "tool" }}user{{ else }}{{ .Role }}{{ end }}\n{{ .Content }}'
    "{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls }}"
    '{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}'
    "{{ end }}</tool_call>{{ end }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
)  # fmt: skip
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
def llama_server(folder, native_tools):
    port = free_port()
    origin = f"http://127.0.0.1:{port}"
    command = [program("llama-server"), "-m", GGUF]
    command += f"--host 127.0.0.1 --port {port} -c {CONTEXT} -np 1 -t 1 --offline".split()
    command += ["--reasoning", "off"]
    if native_tools:
        command += ["--jinja", "--chat-template", JINJA_TEMPLATE]
    with serving(command, f"{origin}/health", folder / "log"):
        yield "openai:any", f"{origin}/v1"


@contextmanager
def ollama(folder, native_tools):
    origin = f"http://127.0.0.1:{free_port()}"
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    env |= {"OLLAMA_HOST": origin, "OLLAMA_NO_CLOUD": "1"}
    lines = [
        f"FROM {os.path.abspath(GGUF)}",
        f"PARAMETER num_ctx {CONTEXT}",
        "PARAMETER num_thread 1",
    ]
    if native_tools:
        lines.append(f'TEMPLATE """{GO_TEMPLATE}"""')
    (folder / "Modelfile").write_text("\n".join(lines))
    with serving([program("ollama"), "serve"], f"{origin}/api/version", folder / "log", env):
        create = [program("ollama"), "create", "tried", "-f", folder / "Modelfile"]
        subprocess.run(create, env=env, check=True, capture_output=True)
        yield "ollama:tried", origin


@pytest.fixture(scope="module", params=[llama_server, ollama])
def start(request):
    return request.param


@pytest.fixture(scope="module")
def address(start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with start(folder, native_tools=False) as found:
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


async def test_a_call_can_be_forced(talk):
    task = Message("user", "What is in code.txt?")
    reply = await talk.ask(task, tools=[READ], must_call=True, temperature=0, max_tokens=60)
    assert [(c.name, c.problem) for c in reply.message.tool_calls] == [("read", None)], reply


async def test_a_tool_loop_in_text(talk):
    """This needs a model that follows the format, such as SmolLM2-1.7B-Instruct."""
    final = await talk.ask(*await call_and_result(talk), tools=[READ], **GREEDY)
    assert "7391" in final.message.text, final


async def test_a_tool_loop_in_the_embedded_model():
    talk = Talk(open_model(f"local:{GGUF}"))
    final = await talk.ask(*await call_and_result(talk), tools=[READ], **GREEDY)
    assert "7391" in final.message.text, final


async def test_a_native_tool_loop(start, tmp_path):
    with start(tmp_path, native_tools=True) as (name, url):
        talk = Talk(open_model(name, base_url=url))
        history = await call_and_result(talk)
        assert "<tool_call>" not in talk.heard  # the server parsed the call
        # Offered the tool again, a small model calls it again.
        final = await talk.ask(*history, Message("user", "What is the code?"), **GREEDY)
        await talk.model.close()
    shutil.rmtree(tmp_path)
    assert "7391" in final.message.text, final


async def call_and_result(talk):
    task = Message("user", "Use the read tool on the file code.txt, then tell me the code in it.")
    reply = await talk.ask(task, tools=[READ], **GREEDY)
    calls = [(c.name, c.arguments.get("path"), c.problem) for c in reply.message.tool_calls]
    assert calls[:1] == [("read", "code.txt", None)], reply
    return [task, *answered(reply, json.dumps("The code is 7391."))]
