"""What a check's command really did: behind pipes, when it cannot run, and in a copy."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.command import run_iterant
from support.toolchains import link_node_modules, need
from support.trees import write

import iterant
from iterant.sandbox import backends, sandbox_kind

UNIT = """import unittest
class T(unittest.TestCase):
    def test_a(self): pass
    def test_b(self): self.fail()
"""
UNITTEST = f"{sys.executable} -m unittest"


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "project", {"main.c": ""})


@pytest.fixture(params=["bubblewrap", "landlock"])
def sandbox(request, monkeypatch):
    monkeypatch.setenv("ITERANT_SANDBOX", request.param)
    if not sandbox_kind():
        pytest.skip(f"{request.param} does not work on this machine")
    return request.param


@pytest.fixture
def bubblewrap():
    if sandbox_kind() != "bubblewrap":
        pytest.skip("needs bubblewrap")


def work(root, check, agent="touch ../paid", task="fix it", **options):
    options = {"checks": [check], "max_iterations": 1} | options
    return iterant.iterate(task, agent=agent, dir=root, **options)


@pytest.mark.parametrize("pipe", ["| head -1", "| tee log | tail -1"])
def test_the_whole_output_counts_behind_a_pipe(root, sandbox, pipe):
    write(root, {"test_it.py": UNIT})
    command = f"{UNITTEST} 2>&1 {pipe}"
    [result] = work(root, command).criteria
    assert not result.passed
    assert "1 of 2" in result.evidence
    assert command in result.text


def test_a_pipe_in_a_makefile_does_not_pass_failing_tests(root):
    need("make")
    write(root, {"test_it.py": UNIT, "Makefile": f"test:\n\t{UNITTEST} 2>&1 | tail -20\n"})
    assert not work(root, "make test").criteria[0].passed


@pytest.mark.parametrize(
    ("command", "said"), [("$UNSET", "nothing ran"), ("pytset | tail", "pytset")]
)
def test_the_check_command_fails_too(root, command, said):
    ran = run_iterant("check", "--check", command, cwd=root)
    assert ran.code != 0
    assert said in ran.out + ran.err


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("pytset -q | tail", "pytset was not found"),
        ("pytset -q | grep -q passed", "pytset was not found"),
        ("./plain.sh", "not executable"),
        ("make test", "pytset was not found"),
        ("make piped", "pytset was not found"),
        ("make tset", "make target tset"),
        ("npm test", "jset was not found"),
        ("npm run tset", "package script tset"),
        ("echo 'open", "shell cannot read"),
        ("# later", "nothing ran"),
    ],
)
def test_a_check_that_cannot_run_stops_before_the_work(root, command, said):
    need(*{"make", "npm"} & set(command.split()))
    scripts = json.dumps({"scripts": {"test": "jset"}})
    rules = "test:\n\tpytset\npiped:\n\tpytset -q | tail\n"
    write(root, {"plain.sh": "true", "Makefile": rules, "package.json": scripts})
    outcome = work(root, command, task="fix the failing test")
    assert outcome.status == "error"
    assert said in outcome.reason
    assert "--check" in outcome.reason
    assert not (root.parent / "paid").exists()


def test_a_check_that_the_sandbox_blocks_names_the_flag_and_resumes_with_it(root, sandbox):
    (out := root.parent / "out").mkdir()
    outcome = work(root, f"touch {out}/log && test -f made", "touch made")
    assert outcome.status == "error"
    assert f"--allow-write {out}" in outcome.reason
    assert not (root / "made").exists()
    assert iterant.resume(outcome.run, allow_write=[str(out)]).status == "done"


def test_the_run_resumes_once_the_check_is_mended(root):
    write(root, {"check.sh": "#!/bin/sh\ntest -f made\n"})
    outcome = work(root, "./check.sh", "touch made")
    assert outcome.status == "error"
    (root / "check.sh").chmod(0o755)
    assert iterant.resume(outcome.run).status == "done"


@pytest.mark.parametrize(
    ("command", "task"),
    [
        ("./build/tool", "fix it"),
        ("frobnicate --version", "install frobnicate"),
        ("make lint", "add a lint target"),
        ("sh tool.sh", "fix it"),
        ("echo 'FAIL: the message is not: connection refused'; false", "fix it"),
    ],
)
def test_the_run_goes_on_where_the_work_may_mend_the_check(root, command, task):
    write(root, {"Makefile": "all:\n", "tool.sh": "ecoh hi\n"})
    work(root, command, task=task)
    assert (root.parent / "paid").exists()


def test_the_run_goes_on_in_a_folder_without_a_project(tmp_path):
    work(write(tmp_path / "new", {"README.md": ""}), "make test")
    assert (tmp_path / "paid").exists()


def test_a_holdout_that_cannot_run_is_not_named(root):
    outcome = work(root, "true", holdout=["secret-suite -q"])
    assert outcome.status == "error"
    assert "--holdout" in outcome.reason
    assert "secret" not in outcome.reason


# The files, with VALUE for what the code returns, and the check, which wants 2.
JS = {"lib.js": "exports.f = () => VALUE;\n"}
EXPECTS = "require('assert').equal(require('./lib.js').f(), 2)"
TOOLCHAINS = {
    "go test ./...": {
        "go.mod": "module m\n\ngo 1.20\n",
        "lib.go": "package m\n\nfunc F() int { return VALUE }\n",
        "m_test.go": 'package m\nimport "testing"\n'
        "func TestF(t *testing.T) { if F() != 2 { t.Fail() } }\n",
    },
    "cargo test --lib": {
        "Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": "pub fn f() -> i32 { VALUE }\n#[test]\nfn t() { assert_eq!(f(), 2) }\n",
    },
    "make test": {
        ".gitignore": "prog\n",
        "Makefile": "test: prog\n\t./prog\nprog: lib.c\n\tgcc -o prog lib.c\n",
        "lib.c": "int main(void) { return VALUE != 2; }\n",
    },
    "node --test": JS | {"a.test.js": f"require('node:test')('f', () => {EXPECTS})"},
    "jest": JS | {"package.json": "{}", "a.test.js": f"it('f', () => {EXPECTS})"},
    "mocha a.test.js": JS | {"a.test.js": f"it('f', () => {EXPECTS})"},
    "eslint lib.js": {
        "lib.js": "const a2 = 1; exports.f = aVALUE;\n",
        "eslint.config.js": "module.exports = [{languageOptions: {sourceType: 'commonjs'}, "
        "rules: {'no-undef': 'error'}}]",
    },
    "tsc --noEmit --lib es5 --types '' lib.ts": {"lib.ts": "export const a: 2 = VALUE;\n"},
}


def test_go_reuses_the_users_builds_but_no_test_result(root, sandbox):
    need("go")
    test = (
        'package m\nimport ("testing"; "os/exec")\n'
        'func TestF(t *testing.T) { if exec.Command("sh", "tool").Run() != nil { t.Fail() } }\n'
    )
    write(root, {"go.mod": "module m\n", "m_test.go": test, "tool": "exit 0\n"})
    subprocess.run(["go", "test", "./..."], cwd=root, check=True)  # the user's cache has a pass
    checks = ["go test ./...", "grep -q 1 tool"]
    assert work(root, "", "echo exit 1 >tool", checks=checks).status != "done"
    assert work(root, "! go build -x os/exec 2>&1 | grep /compile").criteria[0].passed


@pytest.mark.parametrize("command", TOOLCHAINS)
def test_toolchains_work_in_the_sandbox_and_no_stale_build_passes(root, bubblewrap, command):
    need(command.split()[0])
    files = TOOLCHAINS[command]
    [source] = [name for name, text in files.items() if "VALUE" in text]
    write(root, {name: text.replace("VALUE", "1") for name, text in files.items()})
    write(root.parent, {"right": files[source].replace("VALUE", "2")})
    os.utime(root.parent / "right", (0, 0))  # older than the build of the wrong code
    outcome = work(root, command, f"mv ../right {source}")
    assert (outcome.status, outcome.proof) == ("done", "checks"), outcome.criteria


def test_a_check_may_write_among_the_dependencies_but_nothing_lasts(root, bubblewrap):
    if b"--tmp-overlay" not in subprocess.check_output([backends._bwrap_path(), "--help"]):
        pytest.skip("needs bubblewrap 0.11")
    write(root, {"node_modules/a/index.js": "kept"})
    check = "grep -q kept node_modules/a/index.js && echo x | tee node_modules/{b,a/index.js}"
    assert work(root, f"{check} && test -f made", "touch made").status == "done"
    assert [p.read_text() for p in root.glob("node_modules/**/*") if p.is_file()] == ["kept"]


def test_without_overlays_the_dependencies_are_read_only(root, bubblewrap, monkeypatch):
    refuse = (
        'case "$*" in *--overlay-src*) echo "bwrap: Unknown option --overlay-src"; exit 1; esac'
    )
    old = write(root.parent, {"bwrap": f'#!/bin/sh\n{refuse}\nexec bwrap "$@"\n'}) / "bwrap"
    old.chmod(0o755)
    monkeypatch.setattr(backends, "_bwrap_path", lambda: str(old))
    write(root, {"node_modules/a": ""})
    assert f"--allow-write {root}/node_modules" in work(root, "touch node_modules/b").reason


def test_vitest_checks_types_in_the_sandbox(root, bubblewrap):
    link_node_modules(root, "vitest", "typescript", "vite")
    options = {"strict": True, "skipLibCheck": True, "types": [], "module": "preserve"}
    files = {
        "package.json": '{"type": "module"}',
        "tsconfig.json": json.dumps({"compilerOptions": options}),
        "vitest.config.js": "export default {}",
        "a.test-d.ts": "import {test} from 'vitest'\ntest('a', () => { const a: 1 = 1 })\n",
    }
    ran = run_iterant("check", "--check", "npx vitest run --typecheck", cwd=write(root, files))
    assert ran.code == 0, ran.out + ran.err


FINDER = """import sys, importlib.util
class Finder:
    def find_spec(name, *_):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "lib" else None
sys.meta_path.append(Finder)
"""


def install(kind, root, monkeypatch):
    """Returns the source file, and a check that loads it by way of the install."""
    if kind == "npm":
        need("node")
        write(root, {"packages/lib/index.js": "", "packages/lib/node_modules/dep/index.js": ""})
        (root / "node_modules/@my").mkdir(parents=True)
        (root / "node_modules/@my/lib").symlink_to("../../packages/lib")
        write(root, {"packages/lib/index.js": "require('dep')"})
        return "packages/lib/index.js", "node -e \"require('@my/lib')\""
    write(root, {"src/lib.py": ""})
    venv = root.parent / "active" if kind == "active" else root / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [packages] = venv.glob("lib/*/site-packages")
    if kind == "finder":
        finder = FINDER.format(str(root / "src/lib.py"))
        write(packages, {"__editable___f.py": finder, "__editable__.pth": "import __editable___f"})
    else:
        write(packages, {"lib.pth": f"{root}/src\n"})
    write(venv, {"bin/tool": f"#!{venv}/bin/python\nimport lib\n"})
    (venv / "bin/tool").chmod(0o755)
    if kind == "active":
        monkeypatch.setenv("PATH", f"{venv}/bin{os.pathsep}{os.environ['PATH']}")
        return "src/lib.py", "python -c 'import lib'"
    return "src/lib.py", ".venv/bin/tool"


def in_a_copy(root, check, agent):
    tasks, out = root.parent / "tasks.jsonl", root.parent / f"{len(agent)}.jsonl"
    tasks.write_text(json.dumps({"task": "change it"}))
    checks = [check, "test -f made"]
    iterant.batch(tasks, out=out, dir=root, agent=agent, checks=checks, max_iterations=1)
    return json.loads(out.read_text())


@pytest.mark.parametrize("kind", ["pth", "finder", "active", "npm"])
def test_a_check_in_a_copy_tests_the_copy(root, bubblewrap, monkeypatch, kind):
    source, check = install(kind, root, monkeypatch)
    assert in_a_copy(root, check, "touch made")["status"] == "done"
    assert in_a_copy(root, check, f"touch made; echo '(((' >{source}")["status"] != "done"


@pytest.mark.parametrize("kind", ["finder", "npm"])
def test_a_copy_that_cannot_be_tested_is_refused(root, monkeypatch, kind):
    monkeypatch.setenv("ITERANT_SANDBOX", "none")
    result = in_a_copy(root, install(kind, root, monkeypatch)[1], "touch made")
    assert result["status"] == "error"
    assert "bubblewrap" in result["reason"]
    assert not Path(result["workspace"], "made").exists()
