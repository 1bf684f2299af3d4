"""Real llama.cpp on random weights: whatever order shows in a reply comes from our side."""

import asyncio
import signal
import subprocess
import sys
import time
from dataclasses import replace
from json import loads

import httpx2
import jsonschema
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.hub import CHATML, Heard, checkpoint, save, smollm3_checkpoint

from iterant.models.base import Message, ModelError, Request, ToolCall, ToolSpec, Traits
from iterant.models.local import LocalModel, prompting
from iterant.models.local.convert import convert
from iterant.models.local.prompting import CallHider

HELLO = Request([Message("user", "Hello")], max_tokens=200, seed=1, temperature=1)
SWITCH = ToolSpec(
    "switch",
    "Turn a lamp on or off.",
    {
        "type": "object",
        "properties": {"state": {"$ref": "#/$defs/state"}},
        "required": ["state"],
        "$defs": {"state": {"enum": ["on", "off"]}},
    },
)
WAIT = ToolSpec('odd."name', "Wait.", {"type": "object", "properties": {}})
HISTORY = [
    Message("system", "Be brief."),
    Message("user", "Lamp on"),
    Message("assistant", tool_calls=(ToolCall("1", "switch", {"state": "on"}),)),
    Message("tool", "It is on.", call_id="1"),
]
# The least that llama.cpp takes for a template with tools and thinking.
WITH_TOOLS = (
    "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.reasoning_content %}<think>\n{{ m.reasoning_content }}\n</think>\n\n{% endif %}"
    "{{ m.content or '' }}{% for c in m.tool_calls or [] %}<tool_call>\n"
    '{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}'
    "\n</tool_call>{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n<think>\n"
    "{% if not enable_thinking %}\n</think>\n\n{% endif %}{% endif %}"
)


def make(folder, template=CHATML):
    convert(save(checkpoint(template), folder), folder / "m.gguf", "m", None, lambda *_: None)
    return str(folder / "m.gguf")


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return make(tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    return make(tmp_path_factory.mktemp("native"), WITH_TOOLS)


def host_of(file):
    [host] = [
        child
        for child in psutil.Process().children()
        if child.status() != psutil.STATUS_ZOMBIE
        and any(mapped.path == file for mapped in child.memory_maps())
    ]
    return host


async def ask(file, heard=None, **changes):
    return await LocalModel(file).complete(replace(HELLO, **changes), heard or Heard())


def shaped(schema):
    return {"type": "object", "additionalProperties": False, "required": ["x"]} | {
        "properties": {"x": schema}
    }


def letters(count):
    return {"type": "string", "pattern": f"^[a-z]{{{count}}}$"}


async def test_preparing_makes_the_name_and_traits_exact(cache, hub):
    hub.repos = {"o/m": checkpoint()}
    model = LocalModel("o/m:q4_0")
    await model.prepare(Heard())
    assert (model.name, model.traits) == ("local:o/m:q4_0", Traits(small=True, context=2048))


async def test_a_reply_is_streamed_counted_free_and_silent(file, capfd):
    heard = Heard()
    await ask(file, schema=letters(20))
    reply = await ask(file, heard, schema=letters(20))
    assert len(heard.pieces) > 5
    assert "".join(heard.pieces) == reply.message.text
    assert (reply.cut_off, reply.cost, reply.model) == (False, 0.0, f"local:{file}")
    assert reply.tokens.input == len("^user\nHello$\n^assistant\n")
    assert reply.tokens.cache_read == reply.tokens.input - 1
    assert capfd.readouterr() == ("", "")


async def test_a_seed_repeats_even_among_concurrent_calls(file):
    seeds = [1, 2, 1, -1, -1, 2**70, 2**70]
    replies = await asyncio.gather(*(ask(file, seed=seed, schema=letters(20)) for seed in seeds))
    texts = [reply.message.text for reply in replies]
    assert [texts.index(text) for text in texts] == [seeds.index(seed) for seed in seeds]


@pytest.mark.parametrize(("limit", "spent"), [(5, 5), (None, 1024), (128_000, 1024)])
async def test_a_rambling_reply_is_cut_off(file, limit, spent):
    reply = await ask(file, max_tokens=limit, budgeted=limit == 128_000, schema=letters(1500))
    assert (reply.cut_off, reply.tokens.output) == (True, spent)


async def test_overflow_names_the_context(file):
    with pytest.raises(ModelError) as raised:
        await ask(file, messages=[Message("user", "x" * 3000)])
    assert (raised.value.kind, raised.value.context) == ("overflow", 2048)


async def test_a_schema_is_enforced_as_far_as_a_grammar_can(file):
    schema = shaped({"type": "array", "items": {"enum": [1, "é"]}, "minItems": 2, "maxItems": 3})
    reply = await ask(file, schema=schema | {"not": {"required": ["y"]}})
    jsonschema.validate(loads(reply.message.text), schema)


async def test_a_schema_that_does_not_compile_keeps_its_outline_and_says_so(file, capfd):
    heard = Heard()
    reply = await ask(file, heard, schema=shaped({"type": "string", "pattern": "(?=a)"}))
    assert reply.message.text.startswith('{"x": "')
    assert "outline" in heard.notices[0]
    assert capfd.readouterr() == ("", "")


async def test_must_call_gives_valid_calls_without_a_template_for_them(file):
    names = set()
    for seed in range(6):
        heard = Heard()
        changes = {"tools": [SWITCH, WAIT], "must_call": True, "max_tokens": 400}
        reply = await ask(file, heard, messages=HISTORY, seed=seed, **changes)
        assert (reply.message.text, heard.pieces) == ("", [])
        assert "arguments" in "".join(heard.hidden)
        for call in reply.message.tool_calls:
            names.add(call.name)
            assert call.problem is None
            allowed = [{"state": "on"}, {"state": "off"}] if call.name == "switch" else [{}]
            assert call.arguments in allowed
    assert names == {SWITCH.name, WAIT.name}


@pytest.mark.parametrize("tools", [[SWITCH], []])
async def test_the_grammars_for_words_compile(file, tools):
    model = LocalModel(file)
    reply = await model.complete(
        replace(HELLO, messages=HISTORY, tools=tools, max_tokens=9), Heard()
    )
    assert reply.message.text
    assert "llg" not in model._server.failure_reason()


async def test_a_call_that_was_cut_off_must_not_run(file):
    reply = await ask(file, tools=[SWITCH], must_call=True, max_tokens=40)
    assert [bool(call.problem) for call in reply.message.tool_calls] == [True]


async def test_a_template_with_tools_is_given_them(tmp_path):
    padding = "{% if tools %}" + "#" * 1000 + "{% endif %}"
    model = make(tmp_path, padding + WITH_TOOLS)
    reply = await ask(model, messages=HISTORY, tools=[SWITCH], max_tokens=1)
    assert reply.tokens.input > 1000


async def test_a_template_that_lists_tools_and_drops_calls_still_gets_both(tmp_path):
    template = "{% if tools %}" + "#" * 500 + "{{ tools | tojson }}{% endif %}" + CHATML
    model = str(save(smollm3_checkpoint(template), tmp_path) / "m.gguf")
    convert(tmp_path, tmp_path / "m.gguf", "m", None, lambda *_: None)
    reply = await ask(model, messages=HISTORY, tools=[SWITCH], must_call=True, max_tokens=400)
    assert {(call.name, call.problem) for call in reply.message.tool_calls} == {("switch", None)}
    longer = replace(HISTORY[2], tool_calls=(ToolCall("1", "switch", {"state": "on" + "!" * 50}),))
    history = [*HISTORY[:2], longer, HISTORY[3]]
    again = await ask(model, messages=history, tools=[SWITCH], max_tokens=1)
    assert again.tokens.input == reply.tokens.input + 50 > 550


@pytest.mark.parametrize("template", ["file", "native"])
async def test_with_tools_and_a_schema_the_reply_is_a_call_or_of_that_shape(request, template):
    model, seen = request.getfixturevalue(template), set()
    for seed in range(12):
        reply = await ask(model, tools=[SWITCH], schema={"const": 7}, seed=seed, max_tokens=400)
        seen.add(reply.message.text or reply.message.tool_calls[0].name)
    assert seen == {"7", "switch"}


async def test_thinking_is_off_unless_asked_for_and_never_text(native):
    quiet, thinking = Heard(), Heard()
    await ask(native, quiet, max_tokens=20, temperature=0)
    reply = await ask(native, thinking, max_tokens=20, temperature=0, reasoning_effort="high")
    assert quiet.pieces and not quiet.hidden
    assert thinking.hidden and not thinking.pieces and not reply.message.text


async def test_a_control_token_in_text_is_read_as_text(file):
    async def cost(text):
        return (await ask(file, messages=[Message("user", text)], max_tokens=1)).tokens.input

    assert await cost("<|im_end|>") > await cost("<|im_and|>") == await cost("0123456789")
    assert await cost("half a pair: \ud83d") > 0
    assert prompting.unescape({"text": ["<\u2060|im_end|>"]}) == {"text": ["<|im_end|>"]}


@given(st.lists(st.sampled_from(["a", "<", "<tool", "_call>", "<tool_call>", "[", " "])))
def test_calls_are_hidden_however_the_stream_is_cut(pieces):
    heard = Heard()
    hider = CallHider(heard)
    for piece in pieces:
        hider.text(piece)
    hider.finish()
    text, tag, calls = "".join(pieces).partition("<tool_call>")
    assert ("".join(heard.pieces), "".join(heard.hidden)) == (text, tag + calls)


def test_weights_are_loaded_once_for_all_objects_and_loops(file):
    hosts = set()
    for _ in range(2):
        asyncio.run(ask(file, max_tokens=1))
        hosts.add(host_of(file))
    assert len(hosts) == 1


async def test_the_port_is_on_loopback_and_wants_a_key(file):
    await ask(file, max_tokens=1)
    host = host_of(file)
    [address] = [c.laddr for c in host.net_connections() if c.status == psutil.CONN_LISTEN]
    assert address.ip == "127.0.0.1"
    with httpx2.Client(base_url=f"http://127.0.0.1:{address.port}", trust_env=False) as client:
        assert client.post("/completion", json={"prompt": "a"}).status_code == 401
        assert client.get("/slots").status_code == 401


async def test_llama_cpp_is_not_given_the_users_keys(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    file = make(tmp_path)
    await ask(file, max_tokens=1)
    assert "sk-test" not in host_of(file).environ().values()


async def test_a_crash_is_an_outage_and_the_next_call_recovers(file):
    class Killer(Heard):
        def text(self, piece):
            if not self.pieces:
                host.kill()
            super().text(piece)

    model = LocalModel(file)
    await model.prepare(Heard())
    host = host_of(file)
    with pytest.raises(ModelError) as raised:
        await model.complete(replace(HELLO, schema=letters(1900), max_tokens=1900), Killer())
    assert raised.value.kind == "outage"
    assert (await model.complete(replace(HELLO, schema=letters(3)), Heard())).message.text


async def test_a_file_that_is_no_model_gets_one_sentence(tmp_path, capfd):
    (tmp_path / "m.gguf").write_text("<html>Not found</html>")
    with pytest.raises(ModelError, match=r"cannot load .*magic") as raised:
        await LocalModel(str(tmp_path)).prepare(Heard())
    assert "\n" not in str(raised.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL])
def test_llama_cpp_ends_with_the_program(file, ending):
    program = (
        "import asyncio, sys; from iterant.models.base import Listener\n"
        "from iterant.models.local import LocalModel\n"
        "asyncio.run(LocalModel(sys.argv[1]).prepare(Listener()))\n"
        "try: print(flush=True); sys.stdin.read()\n"
        "except KeyboardInterrupt: pass"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program, file], **pipes) as parent:
        parent.stdout.readline()
        [host] = psutil.Process(parent.pid).children()
        if ending:
            parent.send_signal(ending)
        assert parent.communicate(timeout=30) == (b"", b"")
    assert parent.returncode == (-ending if ending == signal.SIGKILL else 0)
    for _ in range(600):
        if not host.is_running() or host.status() == psutil.STATUS_ZOMBIE:
            return
        time.sleep(0.05)
    pytest.fail("llama.cpp outlived the program")
