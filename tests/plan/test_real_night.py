"""A night's work by the real Claude Code on a scripted model, in a JavaScript repository."""

import json
import re

from support.command import BIN, finish, wait_until
from support.loopback_server import Turn
from support.plan_project import checklist
from support.real_agents import RealAgent
from support.repositories import repository
from support.trees import git

FACTORS = range(2, 12)
IMPOSSIBLE, KILLED = 5, 8
CHECK = "node --test"
HEAD = 'const { test } = require("node:test");\nconst { equal } = require("node:assert");\n'


def source(factor):
    """For the impossible task, it goes against the test that is there."""
    name = "one" if factor == IMPOSSIBLE else f"times{factor}"
    test = f'test("{name}", () => equal(require("../src/{name}")(3), {3 * factor}));\n'
    return {
        f"src/{name}.js": f"module.exports = (x) => x * {factor};\n",
        f"test/times{factor}.test.js": HEAD + test,
    }


def test_ten_tasks_one_impossible_and_one_kill_leave_nine_commits(tmp_path, monkeypatch):
    titles = [f"Add the factor {n}" + " to src/one.js" * (n == IMPOSSIBLE) for n in FACTORS]
    files = {
        "PLAN.md": f"# Factors\n\n## Validation commands\n- `{CHECK}`\n\n## Tasks\n"
        + checklist(*titles),
        "package.json": '{"name": "factors"}\n',
        "src/one.js": "module.exports = (x) => x;\n",
        "test/one.test.js": HEAD + 'test("same", () => equal(require("../src/one")(3), 3));\n',
    }
    root, begun, hung = repository(tmp_path / "factors", files, monkeypatch), [], []

    with RealAgent("claude", tmp_path) as claude:

        def model(body):
            told = json.dumps(body["messages"])
            factor = int(re.search(r"factor (\d+)[\w /.]*\\n\\nRequirements", told)[1])
            if "tool_result" not in told:
                begun.append(factor)
                written = source(factor).items()
                script = "".join(f"cat > {path} <<'END'\n{text}END\n" for path, text in written)
                return claude.shell(script)
            if factor == KILLED and not hung:
                hung.append(factor)
                return Turn(hang=True)
            return "It is in."

        claude.script(model)
        agent = "claude --allowedTools Bash"
        command = ("plan", "PLAN.md", "--agent", agent, "--commit", "--max", "1", "--json")
        first = claude.start(BIN / "iterant", *command, "--yes", cwd=root)
        wait_until(lambda: hung or first.poll() is not None, 300)
        first.kill()
        assert finish(first).code == -9
        ran = claude.iterant(*command, cwd=root)

        tasks = ran.json["tasks"]
        failed = tasks.pop(FACTORS.index(IMPOSSIBLE))
        assert (ran.code, failed["status"], failed["commit"]) == (1, "failed", None)
        assert re.search(r"node --test.*same.*expected 3, got 15", failed["reason"])
        assert failed["restore"] and titles[FACTORS.index(IMPOSSIBLE)] in ran.json["reason"]
        assert all(task["verified"] for task in tasks) and ran.json["usage"]["cost"] > 0
        assert begun == sorted([*FACTORS, KILLED])
        commits = git(root, "rev-list", "--reverse", "HEAD").split()[1:]
        assert len(commits) == 9 and commits == [task["commit"] for task in tasks]
        assert not git(root, "status", "--porcelain")
        for number, commit in enumerate(commits, 1):
            git(root, "checkout", "-q", commit)
            checked = claude.run(*CHECK.split(), cwd=root)
            assert checked.code == 0 and f"pass {number + 1}\n" in checked.out
            assert (root / "PLAN.md").read_text().count("[x]") == number
