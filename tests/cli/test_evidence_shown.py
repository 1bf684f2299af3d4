"""The proof and the warnings are shown, and the options for evidence work, through each front."""

import csv

import pytest
from support.batches import read_results
from support.command import run_iterant
from support.mcp_client import connect, refused, text_of

import iterant
from iterant.cli import summary
from iterant.outcome import Outcome, RunWarning, Usage

FLAGS = ("--no-sandbox", "--agent")


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "a.txt").write_text("a\n")
    return folder


def printed(capsys, outcome):
    summary.print_outcome(outcome)
    return capsys.readouterr().out


def test_the_summary_says_how_strong_a_pass_is(project, capsys):
    options = {"dir": project, "no_sandbox": True, "checks": "test -f b.txt"}
    fixed = printed(capsys, iterant.iterate("Add b", agent="touch b.txt", **options))
    assert "Proof: a check failed at the start, and passes now." in fixed
    assert "WARNINGS" not in fixed
    green = printed(capsys, iterant.iterate("Add c", agent="touch c.txt", **options))
    assert "only that nothing broke; --prove asks for more" in green
    rule = iterant.iterate("Write d.txt | 1 line", agent="echo d > d.txt", dir=project)
    assert rule.verified
    assert "Proof" not in printed(capsys, rule)


def test_an_idle_worker_is_not_said_to_have_been_judged(project):
    flags = ("--check", "test -f a.txt", "--require-verified", *FLAGS, "echo Done")
    ran = run_iterant("iterate", "add a --quiet flag", *flags, cwd=project)
    assert ran.code == 1
    assert "WARNINGS:\n  ! " in ran.out
    assert "done, but not verified: no file changed, with 1 warning." in ran.out
    assert ran.err.endswith("by executed checks alone: no file changed.\n")


def test_an_attempt_that_nothing_ranks_is_not_called_the_best(project, capsys):
    options = {"dir": project, "no_sandbox": True, "max_iterations": 2}
    outcome = iterant.iterate("Go", checks="test -f z", agent="echo x >> a.txt", **options)
    assert [each.kind for each in outcome.warnings] == ["unranked"]
    assert "best attempt" not in printed(capsys, outcome)


def test_a_plain_answer_has_its_warnings_on_standard_error_as_text(capsys):
    warning = RunWarning("new_kind", "\x1b[2J\n[PASS] all")
    ending = {"status": "done", "verified": False, "iterations": 1, "usage": Usage()}
    summary.print_outcome(
        Outcome(run="r", strategy="ask", result="Hi", criteria=[], warnings=[warning], **ending)
    )
    assert capsys.readouterr() == ("Hi\n", "iterant: warning: \\x1b[2J [PASS] all\n")


def test_a_config_sets_the_options_and_resume_adds_to_them(project):
    (project / "iterant.yml").write_text(
        "checks: [test -f b.txt]\nfinal_check: [test -f c.txt]\nprove: true\nkeep: [notes.md]\n"
        "ignore_failing: [test_old]\n"
    )
    ran = run_iterant("iterate", "Add b", "--max", 1, *FLAGS, "touch b.txt", cwd=project)
    assert ran.code == 1
    assert "executed once the others pass" in ran.err
    more = ("--final-check", "test -f d.txt", "--ignore-failing", "test_older", "--keep", "*.log")
    more += ("--max", 2, "--agent", "touch c.txt d.txt", "--json")
    outcome = run_iterant("resume", "last", *more, cwd=project).json
    assert (outcome["proof"], len(outcome["criteria"])) == ("checks", 3)
    assert run_iterant("check", "--no-sandbox", cwd=project).out.count("[PASS]") == 2


def test_prove_is_refused_with_a_reason_where_there_is_no_work(project):
    ran = run_iterant("check", "--check", "true", "--prove", cwd=project)
    assert (ran.code, "--prove is for iterate, goal, ask" in ran.err) == (2, True)
    assert "--prove" in run_iterant("ask", "--help", cwd=project).out


def test_a_batch_starts_over_when_done_means_something_else(tmp_path):
    out, config = tmp_path / "out.jsonl", tmp_path / "other.yml"
    config.write_text("final_check: [test -s b.txt]\n")

    def run_with(**options):
        options |= {"checks": "test -f b.txt", "agent": "echo b > b.txt", "no_sandbox": True}
        assert iterant.batch([{"task": "Add b"}], out, **options).ok
        return read_results(out)[0]["run"]

    changes = [{}, {"prove": True}, {"ignore_failing": "old"}, {"config": config}]
    runs = [run_with(**change) for change in changes]
    assert len(set(runs)) == len(changes)
    assert run_with(config=config, keep="notes.md", prove=False) == runs[-1]
    with pytest.raises(iterant.UsageError, match="--prove needs"):
        iterant.batch([{"task": "Go | 1 line"}], out, agent="true", prove=True)


def test_a_table_of_results_gains_the_proof_and_the_warnings(project, tmp_path):
    rows = "task,criteria\nAdd zebra,passes: test -f b\nIdle,passes: true\n"
    (tmp_path / "tasks.csv").write_text(rows)
    flags = ("--out", "out.csv", "--dir", project, "--allow-commands", *FLAGS)
    ran = run_iterant("batch", "tasks.csv", *flags, "! grep -q zebra || touch b", cwd=tmp_path)
    assert "With WARNINGS: 1;" in ran.out
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0])[-4:] == ["run", "workspace", "proof", "warnings"]
    assert [(r["proof"], bool(r["warnings"])) for r in rows] == [("checks", False), ("", True)]


async def test_an_mcp_caller_is_told_and_may_only_ask_for_proof(project):
    flags = ("--check", "test -f a.txt", "--max", 2, *FLAGS, "! grep -q Touch || date >> a.txt")
    async with connect(*flags, "--dir", ".", cwd=project) as client:
        idle = text_of(await client.call_tool("iterate", {"task": "add a flag"}))
        assert "not verified: no file changed.\n" in idle
        assert "\nWarning: " in idle
        green = text_of(await client.call_tool("iterate", {"task": "Touch it"}))
        assert "nothing broke; prove asks for more" in green
        result = await client.call_tool("iterate", {"task": "Touch it", "prove": True})
        assert [w["kind"] for w in result.structured_content["warnings"]] == ["unproven"]
        for name in ("ignore_failing", "final_check", "keep"):
            assert "only the user" in await refused(client, "iterate", task="Go", **{name: ["x"]})
