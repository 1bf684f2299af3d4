import contextlib
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.config_files import load, options, refusal

from iterant.config import load_config
from iterant.errors import UsageError

CLEAN = """\
name: Café
agent_type: iterative
token_budget: 20000
iterative_config:
  max_iterations: 7
  require_explicit_completion: false
memory:
  ttl_hours: 2
"""
CLEAN_OPTIONS = {
    "agent_name": "Café",
    "token_budget": 20000,
    "max_iterations": 7,
    "require_explicit_completion": False,
    "memory_ttl_hours": 2,
}


def test_iterant_yml_comes_before_agentup_yml(tmp_path):
    assert load_config(None, tmp_path) is None
    assert load(tmp_path, "name: theirs", "agentup.yml").name == "theirs"
    assert load(tmp_path, "name: ours").name == "ours"
    assert load_config(tmp_path / "agentup.yml", tmp_path).name == "theirs"


def test_a_named_file_must_exist(tmp_path):
    with pytest.raises(UsageError, match=r"gone\.yml"):
        load_config(tmp_path / "gone.yml", tmp_path)


def test_no_file_means_no_heavy_import(tmp_path):
    code = (
        "import sys, pathlib, iterant.config as c; c.load_config(None, pathlib.Path('.'));"
        "print({'yaml', 'pydantic', 'mcp', 'httpx2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"set()"


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "memory:\niterative_config:\n"])
def test_an_empty_file_gives_the_defaults(tmp_path, text):
    config = load(tmp_path, text)
    shown = config.resolved()
    assert (shown["agent_type"], config.strategy(), options(config)) == ("reactive", "ask", {})
    assert shown["memory"] == {"persistence": True, "max_entries": 1000, "ttl_hours": 24}
    assert shown["iterative_config"] == {
        "max_iterations": 10,
        "reflection_interval": 1,
        "require_explicit_completion": True,
        "timeout_minutes": 30,
        "completion_confidence_threshold": 0.8,
    }


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("  ", "\xa0\xa0").encode(),
        CLEAN.replace("\n", "\t\n").encode(),
        CLEAN.replace(": ", ":\t").encode(),
        CLEAN.upper().replace("CAFÉ", "Café").encode(),
        CLEAN.replace("_", "-").encode(),
        CLEAN.replace(" ", "\xa0").encode(),
        CLEAN.replace("\n", "\n\t\n").encode(),
        CLEAN.replace("é", "e\u0301").replace("7", "７").encode(),
        f"```yaml\n{CLEAN}```\n".encode(),
        CLEAN.replace("max_iterations", "maxIterations").encode(),
        CLEAN.replace("7", '" 7"').replace("false", "'No'").encode(),
        CLEAN.replace("20000", "20,000").replace("7", "07").encode(),
        CLEAN.replace("iterative_config", "iterative").replace("memory", "memory_config").encode(),
        f"---\n{CLEAN}---\n".encode(),
        (CLEAN + "iterative:\n  max_iterations: 7\nname: Café\n").encode(),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(tmp_path, saved):
    (tmp_path / "iterant.yml").write_bytes(saved)
    config = load_config(None, tmp_path)
    assert (options(config), config.strategy(), config.warnings) == (CLEAN_OPTIONS, "goal", [])


def test_text_is_not_retyped_by_yaml(tmp_path):
    shown = load(tmp_path, "name: no\nversion: 1.10\nchecks: true").resolved()
    assert (shown["name"], shown["version"], shown["checks"]) == ("no", "1.10", ["true"])


def test_own_keys_beat_merged_ones(tmp_path):
    config = load(
        tmp_path,
        """
        x-base: &base {max_iterations: 3, reflection_interval: 2}
        iterative: {<<: *base, max_iterations: 4}
        """,
    )
    assert options(config) == {"max_iterations": 4, "reflection_interval": 2}
    assert config.warnings == []


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        (
            "name: a\niterative:\n  max_iterations: 101",
            3,
            "iterative.max_iterations must be a whole number from 1 to 100, not '101'",
        ),
        ("iterative:\n  max_iterations: true", 2, "from 1 to 100"),
        ("iterative:\n  max_iterations: 2.5", 2, "a whole number"),
        ("iterative:\n  reflection_interval: 0", 2, "of at least 1"),
        ("iterative:\n  timeout_minutes: 0", 2, "of at least 1"),
        ("iterative:\n  timeout_minutes: inf", 2, "of at least 1"),
        ("iterative:\n  completion_confidence_threshold: 80", 2, "a number from 0 to 1"),
        ("iterative:\n  completion_confidence_threshold: nan", 2, "a number from 0 to 1"),
        ("max_cost: nan", 1, "above 0"),
        ("memory:\n  persistence: maybe", 2, "true or false"),
        ("agent_type: clever", 1, "reactive or iterative"),
        ("timeout: soon", 1, "such as 90s"),
        ("name: [a]", 1, "must be text"),
        ("- a\n- b", 1, "key: value"),
        ("iterative:\n  max_iteration: 3", 2, "did you mean max_iterations?"),
        ("chekcs: [make]", 1, "did you mean checks?"),
        ("reflection_interval: 2", 1, "did you mean iterative_config.reflection_interval?"),
        ("memory: {ttl_hours: 1}\nmemory_config: {ttl_hours: 2}", 2, "another value at line 1"),
        ("checks: [a]\nchecks: [b]", 2, "another value at line 1"),
        ("memory:\n\tpersistence: true", 2, "use spaces"),
        ("name: a\n---\nname: b", 3, "second YAML document"),
        ("name: a\nx: !!python/name:os.system ''", 2, "tag"),
        ("checks:\n  - ! grep -q TODO a.py", 2, "in quotes"),
        ("name: 'a\nmodel: b", 2, "from line 1"),
        ("ai_provider: {provider: opnai, model: m}", 1, "did you mean openai?"),
        ("ai_provider: {provider: openai}", 1, "no model"),
        ("model: local\nai_provider: {provider: openai, model: m}", 1, "keep one"),
        ("judge: antropic:m", 1, "did you mean anthropic:m?"),
        ("seed: -1", 1, "from 0 to"),
        ("base_url: localhost:8080", 1, "http://"),
        ("tools:\n  - tools.py", 2, "file.py:function"),
        ("mcp:\n  servers:\n    - command: x", 3, "has no name"),
        ("mcp:\n  servers:\n    - name: a", 3, "command or a url"),
        ("mcp:\n  servers:\n    - {name: a, type: sse, command: x}", 3, "has no url"),
        ("mcp:\n  servers:\n  - {name: a, command: x}\n  - {name: a, command: y}", 4, "another"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(tmp_path, text, line, said):
    message = refusal(tmp_path, text)
    assert f"iterant.yml, line {line}: " in message
    assert said in message


def test_what_is_not_acted_on_is_named_in_one_warning(tmp_path):
    config = load(tmp_path, "plugins: {a: '${UNSET_X}'}\nzebra: 1\nai_provider: {top_p: 1}")
    assert config.warnings == [
        "iterant.yml: iterant does not act on plugins, zebra, ai_provider.top_p."
    ]


def doubling(first, form):
    return f"a0: &a0 {first}\n" + "".join(
        f"a{n}: &a{n} {form.replace('@', f'*a{n - 1}')}\n" for n in range(1, 35)
    )


@pytest.mark.parametrize(
    "text",
    [
        doubling("x", "[@, @]"),
        doubling("{k: v}", "{<<: [@, @]}"),
        "a: &a [*a]",
        "a: " + "[" * 5000,
        f"a: &a {'x' * 100_000}\nchecks: [{'*a, ' * 100}]",
        "a: [" + "1," * 20_000 + "]",
    ],
    ids=["aliases", "merges", "cycle", "deep", "long", "wide"],
)
def test_exploding_yaml_is_refused(tmp_path, text):
    assert "make it smaller" in refusal(tmp_path, text)


def test_an_oversized_file_is_refused(tmp_path):
    assert "iterant.yml" in refusal(tmp_path, "# padding\n" * 100_000)


PIECES = ["mcp:", "servers:", "name:", "url:", "dir:", "agent:", "criteria:", "seed:", "<<:"]
PIECES += ["\n", "\n  ", " ", "- ", "[", "]", "{", "}", ",", "&a ", "*a", "${X}", "1", '"\\0"', "~"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_text_is_read_or_refused_cleanly(tmp_path_factory, pieces):
    with contextlib.suppress(UsageError):
        config = load(tmp_path_factory.getbasetemp(), " ".join(pieces))
        assert config.resolved()["agent_type"] == "reactive"
        options(config)
        config.tool_sources()
