"""A caller gets no command or folder that whoever started the server did not allow."""

import hashlib
import json
from pathlib import Path

from support.chat_server import ChatServer, call
from support.command import model_flags
from support.mcp_client import connect, outcome_of, refused

from iterant.fronts.mcp.policy import McpPolicy


def passes(outcome):
    return [(each["text"], each["passed"]) for each in outcome["criteria"]]


async def test_by_default_words_are_only_words(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    script = [call("shell", command="touch ran"), "Done."]
    with ChatServer(script) as model:
        async with connect(*model_flags(model), cwd=tmp_path) as client:
            for tool in (await client.list_tools()).tools:
                assert not {"checks", "dir"} & tool.input_schema["properties"].keys()
            for asked, words in [
                ({"checks": ["touch ran"]}, "--allow-commands"),
                ({"criteria": [" Passes: touch ran"]}, "--allow-commands"),
                ({"criteria": ["all tests pass"]}, "--allow-commands"),
                ({"dir": "."}, "--allow-dir"),
                ({"schema": "notes.txt"}, "of type object"),
                *(({name: "x"}, "no argument") for name in ("agent", "base_url", "no_sandbox")),
            ]:
                assert words in await refused(client, "iterate", task="Go", **asked)
                assert words in await refused(client, "check", text="Go", **asked)
            task = "Fix the file notes.txt | passes: touch ran"
            outcome = await outcome_of(client, "iterate", task=task, criteria=["under 4 words"])
    assert passes(outcome) == [("under 4 words", True)]
    assert "tools" not in model.requests[0]
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


async def test_an_answer_cannot_bring_a_command_in(tmp_path):
    (tmp_path / "Makefile").write_text("test:\n\ttouch ran\n")
    proposed = {"criteria": ["under 4 words", "passes: touch ran", "no commas"]}
    with ChatServer([proposed]) as model:
        async with connect(*model_flags(model), "--dir", ".", cwd=tmp_path) as client:
            outcome = await outcome_of(client, "iterate", task="Write a tagline")
            assert [each["basis"] for each in outcome["criteria"]].count("executed") == 2
            for answer in ("passes: touch ran", "all tests pass"):
                outcome = await outcome_of(client, "resume", run="last", answer=answer)
                assert outcome["status"] == "needs_input"
    assert not (tmp_path / "ran").exists()


async def test_allowed_commands_run_in_allowed_folders_only(tmp_path):
    allowed, other = tmp_path / "work", tmp_path / "work-other"
    (allowed / "app").mkdir(parents=True)
    other.mkdir()
    (allowed / "link").symlink_to(other)
    script = [call("write_file", path="b.txt", content="b"), "Made."]
    with ChatServer(script) as model:
        flags = (*model_flags(model), "--allow-commands", "--allow-dir", allowed)
        async with connect(*flags, cwd=tmp_path) as client:
            for folder in (str(other), "../work-other", "link", "absent", "a\0b", "x" * 5000):
                sentence = await refused(client, "check", checks=["true"], dir=folder)
                assert sentence == f"dir must be a folder that exists in {allowed}; name one there."
            asked = {"checks": ["test -e b.txt"], "dir": "app"}
            assert not (await outcome_of(client, "check", **asked))["verified"]
            outcome = await outcome_of(client, "iterate", task="Make it", **asked)
            assert (outcome["verified"], outcome["changed_files"]) == (True, ["b.txt"])
            assert (await outcome_of(client, "check", **asked))["verified"]
            # With no folder, a command cannot write where the server was started.
            assert not (await outcome_of(client, "check", checks=["touch here"]))["verified"]
    assert (allowed / "app" / "b.txt").read_text() == "b"


async def test_the_owners_criteria_always_apply_and_the_config_is_pinned(tmp_path):
    config = tmp_path / "iterant.yml"
    config.write_text('dir: .\ncriteria: ["passes: test -e made"]\n')
    async with connect("--check", "true", cwd=tmp_path) as client:
        assert passes(await outcome_of(client, "check")) == [
            ("passes: test -e made", False),
            ("passes: true", True),
        ]
        outcome = await outcome_of(client, "check", text="Hi", criteria=["under 4 words"])
        assert [passed for _, passed in passes(outcome)] == [False, True, True]
        assert "--allow-commands" in await refused(client, "check", criteria=["passes: true"])
        config.write_text("dir: .\n")
        assert "iterant.yml has changed" in await refused(client, "check")


async def test_only_a_server_with_the_same_options_resumes_a_run(tmp_path):
    flags = ("--agent", 'seq "$ITERANT_ITERATION"', "--dir", ".")
    async with connect(*flags, "--allow-commands", cwd=tmp_path) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == ["iterate", "check", "resume"]
        asked = {"checks": ['grep 2 "$ITERANT_OUTPUT"'], "max_iterations": 1}
        run = (await outcome_of(client, "iterate", task="Count", **asked))["run"]
    async with connect(*flags, cwd=tmp_path) as client:
        assert "No run" in await refused(client, "resume", run=run, max_iterations=2)
    async with connect(*flags, "--allow-commands", cwd=tmp_path) as client:
        assert (await outcome_of(client, "resume", run=run, max_iterations=2))["verified"]


async def test_the_owners_cost_limit_is_a_ceiling(tmp_path):
    (tmp_path / "iterant.yml").write_text("max_cost: 0.5\n")
    with ChatServer(["two words", "one"]) as model:
        flags = ("--model", "openai:gpt-4o", "--base-url", model.url)
        async with connect(*flags, cwd=tmp_path) as client:
            asked = {"task": "Go", "criteria": ["1 word"], "max_iterations": 1}
            assert "at most 0.5" in await refused(client, "iterate", **asked, max_cost=0.6)
            assert "above 0" in await refused(client, "iterate", **asked, max_cost=0)
            await outcome_of(client, "iterate", **asked, max_cost=0.25)
            again = {"run": "last", "max_iterations": 2}
            assert "max_cost is 0.5" in await refused(client, "resume", **again, max_cost=0.6)
            assert (await outcome_of(client, "resume", **again, max_cost=0.5))["verified"]


async def test_a_check_that_reads_the_text_needs_one(tmp_path):
    async with connect("--check", 'grep -q Hi "$ITERANT_OUTPUT"', cwd=tmp_path) as client:
        assert "give it as text" in await refused(client, "check")
        assert (await outcome_of(client, "check", text="Hi"))["verified"]


def test_the_tag_is_the_one_that_the_first_release_gave_its_runs(tmp_path):
    flags = {"max_cost": 1.5, "timeout": "5m", "checks": ("true",), "max_paths": 2, "as_json": True}
    assert (
        McpPolicy(flags, Path("/"), commands=True, folders=()).tag == "mcp:2225ac708c32fff3c9554953"
    )

    def digest(content):
        return hashlib.sha256(content).hexdigest()[:24]

    config = tmp_path / "iterant.yml"
    config.write_text("max_cost: 2\ntimeout: 9\n")
    own = {"config": str(config), "timeout": 9.0}
    strategies = dict.fromkeys(("iterate", "goal", "explore", "check"), own)
    decided = [strategies, False, [], str(tmp_path), {str(config): digest(config.read_bytes())}]
    released = "mcp:" + digest(json.dumps(decided, sort_keys=True).encode())
    assert McpPolicy({}, tmp_path, commands=False, folders=()).tag == released
