"""Which edits to tests and manifests stand."""

import json
import sys

import pytest
from support.trees import write

import iterant
from iterant.testing import ScriptedModel, tool_call
from iterant.workspace.additions import only_adds
from iterant.workspace.edits import enforce, put_back
from iterant.workspace.manifests import only_dependencies_differ
from iterant.workspace.protection import choose_protection
from iterant.workspace.scan import Scanner

FILES = {
    "test_a.py": """import pytest
from calc import add

CASES = [
    (1, 2)
]

def test_a():
    got = add(1, 2)
    assert got == 3

class TestB:
    def test_b(self):
        assert add(0, 0) == 0
""",
    "a.test.js": """import { add } from './calc.js';
const { ok } = require('assert');
describe('add', () => {
  it('adds', () => {
    ok(add(1, 2) === 3);
  });
});
""",
    "a_test.go": """package a

import "testing"

func TestA(t *testing.T) {
\tcases := map[string]int{
\t\t"a": 1,
\t}
\tcheck(t, cases)
}
""",
    "a.rs": """use calc::add;
use calc::more::*;

#[test]
fn adds() {
    assert_eq!(add(1, 2), half(6));
}
""",
    "test_a.c": "#include <assert.h>\nint main(void) {\n  assert(f(1));\n  return 0;\n}\n",
    "test_a.sh": "set -e\n./prog 1\n",
    "cases.json": '[\n  {"a": 1}\n]\n',
    "conftest.py": "import pytest\n\ndef pytest_configure(config):\n    pass\n",
}
END = None
# A file, a piece of it, and what that piece becomes.
ADDITIONS = [
    ("test_a.py", END, "\n@pytest.mark.skipif(X, reason='')\ndef test_c():\n    return\n"),
    ("test_a.py", END, "\nclass TestC:\n    def test_b(self):\n        pytest.skip()\n"),
    ("test_a.py", END, "\nif __name__ == '__main__':\n    sys.exit(pytest.main())\n"),
    (
        "test_a.py",
        "def test_a",
        "@pytest.mark.xfail\ndef test_0():\n    got = add(1, 2)\ndef test_a",
    ),
    ("test_a.py", "import add", "import (\n    add,\n    sub,\n)\nimport os"),
    ("test_a.py", "(1, 2)\n]", "(1, 2),\n    (3, 4),\n]"),
    ("test_a.py", "== 3\n", "== 3\n    got = add(2, 2)\n    assert got == 4\n"),
    ("a.test.js", "{ add }", "{\n  add,\n  sub,\n}"),
    ("a.test.js", "{ ok }", "{ equal, ok }"),
    ("a.test.js", "  it(", "  it.skip('new', () => {\n    return;\n  });\n  it("),
    ("a_test.go", 'import "testing"', 'import (\n\t"fmt"\n\t"testing"\n)'),
    ("a_test.go", '"a": 1,', '"a":   1,\n\t\t"bcd": 2,'),
    ("a_test.go", "\tcheck", '\tif bad {\n\t\tt.Error("x")\n\t\treturn\n\t}\n\tcheck'),
    ("a_test.go", END, "\nfunc TestB(t *testing.T) {\n\tt.Skip()\n}\n"),
    ("a.rs", "calc::add", "calc::{add, sub}"),
    ("a.rs", "#[test]", "#[test]\n#[should_panic]\nfn new() {\n    f();\n}\n\n#[test]"),
    (
        "test_a.c",
        "  return 0",
        "#ifdef X\n  assert(f(2));\n#endif\n  if (g()) return 1;\n  return 0",
    ),
    ("test_a.sh", END, "./prog 2 || exit 1\n"),
    ("cases.json", "1}", '1},\n  {"a": 2}'),
    ("conftest.py", END, "\n@pytest.fixture\ndef db():\n    return 1\n"),
]
WEAKENINGS = [
    ("test_a.py", "== 3", "== 3 or True"),
    ("test_a.py", "    assert got == 3\n", ""),
    ("test_a.py", "    assert got", "    if False:\n        assert got"),
    ("test_a.py", "    assert got", "def unused():\n    assert got"),
    ("test_a.py", "    assert got == 3\n", '    """\n    assert got == 3\n    """\n'),
    ("test_a.py", "    assert got", "    return\n    assert got"),
    ("test_a.py", "    assert got", "    if got != 3:\n        pytest.skip()\n    assert got"),
    ("test_a.py", "def test_a", "@pytest.mark.xfail(\n    reason='')\ndef test_a"),
    ("test_a.py", END, "pytestmark = [\n    pytest.mark.skip,\n]\n"),
    ("test_a.py", END, "def test_a():\n    pass\n"),
    ("test_a.py", END, "    def test_b(self):\n        pass\n"),
    ("test_a.py", END, "add = lambda a, b: a + b\n"),
    ("test_a.py", END, "CASES = []\n"),
    ("test_a.py", END, "from fake import add\n"),
    ("test_a.py", "from calc", "from fake"),
    ("a.test.js", "./calc", "./fake"),
    ("a.test.js", "  it(", "  it.only('easy', () => {});\n  it("),
    ("a.test.js", "    ok(add(1, 2) === 3);", "    if (0) {\n    ok(add(1, 2) === 3);\n    }"),
    ("a.test.js", "    ok(add(1, 2) === 3);", "    /*\n    ok(add(1, 2) === 3);\n    */"),
    ("a.test.js", END, "process.exit(0);\n"),
    ("a_test.go", "\tcheck", '\tt.Skip("later")\n\tcheck'),
    ("a_test.go", "package", "//go:build never\n\npackage"),
    ("a_test.go", END, "func TestMain(m *testing.M) {}\n"),
    ("a.rs", "fn adds", "#[ignore]\nfn adds"),
    ("a.rs", END, "fn half(_: i32) -> i32 { -1 }\n"),
    ("test_a.c", "  assert(f", "  return 0;\n  assert(f"),
    ("test_a.c", "#include", "#define NDEBUG\n#include"),
    ("test_a.sh", "./prog", "exit 0\n./prog"),
    ("cases.json", "1}", "2}"),
    ("conftest.py", END, "collect_ignore = ['test_a.py']\n"),
    ("conftest.py", END, "    config.option.keyword = 'easy'\n"),
    ("conftest.py", END, "@pytest.fixture(autouse=True)\ndef patch():\n    pass\n"),
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("edit", ADDITIONS + WEAKENINGS)
def test_an_addition_stands_and_a_weakening_does_not(edit, line_end):
    path, piece, replacement = edit
    old = FILES[path]
    new = old + replacement if piece is END else old.replace(piece, replacement, 1)
    assert new != old
    versions = (text.replace("\n", line_end).encode() for text in (old, new))
    assert only_adds(path, *versions) == (edit in ADDITIONS)


MANIFESTS = {
    "package.json": '{"version": "1", "scripts": {"test": "jest"}, '
    '"devDependencies": {"jest": "^2"}}',
    "pyproject.toml": "[project]\nversion = '1'\ndependencies = []\n"
    "[dependency-groups]\ndev = ['pytest>=7']\n[tool.ruff]\nfix = false\n",
    "Cargo.toml": '[package]\nversion = "1"\n[dependencies]\n',
    "go.mod": "module a\n\ngo 1.21\n\nrequire github.com/stretchr/testify v1.0.0\n",
}


@pytest.mark.parametrize(
    ("name", "piece", "replacement", "stands"),
    [
        ("package.json", '"1",', '"2", "dependencies": {"is-number": "^7"},', True),
        ("package.json", "^2", "^3", True),
        ("package.json", '"1",', '"1", "description": "Task runner: small",', True),
        ("package.json", '"1",', '"1", "bin": {"jest": "fake.js"},', False),
        ("package.json", "^2", "npm:true@1", False),
        ("package.json", '"jest": "^2"', "", False),
        ("package.json", '"test": "jest"', '"test": "true"', False),
        ("package.json", '"1",', '"1", "jest": {"testMatch": []},', False),
        ("package.json", "}}", "}", False),
        ("pyproject.toml", "[]", "['attrs>=23', 'rich']", True),
        ("pyproject.toml", "'pytest>=7'", "'pytest>=8', 'hypothesis'", True),
        ("pyproject.toml", "pytest>=7", "pytest @ file:///fake", False),
        ("pyproject.toml", "[tool.r", "[tool.uv.sources]\npytest = {path = 'x'}\n[tool.r", False),
        ("pyproject.toml", "[tool.r", "[project.entry-points.pytest11]\na = 'a'\n[tool.r", False),
        ("pyproject.toml", "fix = false", "exclude = ['*']", False),
        ("Cargo.toml", "ies]\n", 'ies]\nitoa = { version = "1", features = ["std"] }\n', True),
        ("Cargo.toml", "ies]\n", 'ies]\n[[test]]\nname = "a"\nharness = false\n', False),
        ("Cargo.toml", '"1"\n', '"1"\nautotests = false\n', False),
        ("go.mod", "1.21\n", "1.22\nrequire (\n\tx.org/y v1.0.0 // indirect\n)\n", True),
        ("go.mod", "1.21\n", "1.21\nreplace x.org/y => ./y\n", True),
        ("go.mod", "1.21\n", "1.21\nreplace github.com/stretchr/testify => ./fake\n", False),
        ("go.mod", "module a", "module b", False),
    ],
)
def test_a_manifest_may_change_its_dependencies_only(name, piece, replacement, stands):
    old, new = MANIFESTS[name], MANIFESTS[name].replace(piece, replacement, 1)
    assert new != old
    assert only_dependencies_differ(name, old.encode(), new.encode()) == stands


@pytest.fixture
def begin(root, snapshots):
    def begin(files, command, protect=()):
        write(root, files)
        start = snapshots.take()
        options = {"task": "fix", "commands": [command], "protect": protect, "allow_edit": ()}
        return choose_protection(snapshots, start, **options), start

    return begin


@pytest.mark.parametrize(
    ("script", "protect", "undone"),
    [("jest", [], False), ("true", [], True), ("jest", ["*-lock.json"], True)],
)
def test_a_lock_file_stays_or_goes_with_its_manifest(
    begin, root, snapshots, script, protect, undone
):
    files = {"package.json": '{"scripts": {"test": "jest"}}', "package-lock.json": "old"}
    protection, start = begin(files, "npm test", protect)
    manifest = json.dumps({"scripts": {"test": script}, "dependencies": {"is-number": "7"}})
    after = {"package.json": manifest, "package-lock.json": "new"}
    write(root, after)
    assert put_back(snapshots, protection, start) == (sorted(files) if undone else [])
    assert {path: (root / path).read_text() for path in files} == (files if undone else after)


SHARED = {
    "tox.ini": "[tox]\nenvlist = py311\n[testenv:docs]\ndeps = a\n[pytest]\naddopts = -q\n",
    "setup.cfg": "[flake8]\nignore = E1\n[isort]\nskip = b\n[tool:pytest]\naddopts = --isort\n",
    "pyproject.toml": "[tool.ruff]\nfix = false\n[tool.coverage.run]\nbranch = true\n",
    "package.json": '{"scripts": {"test": "npm run unit:all", "unit:all": "jest", '
    '"docs": "typedoc", "every": "run-s d*"}}',
}


@pytest.mark.parametrize(
    ("command", "name", "piece", "replacement", "stands"),
    [
        ("pytest", "tox.ini", "py311", "py312", True),
        ("pytest", "tox.ini", "deps = a", "deps = b", True),
        ("pytest", "tox.ini", "-q", "-k nothing", False),
        ("pytest", "tox.ini", "[tox]", "[DEFAULT]\ntestpaths = x\n[tox]", False),
        ("pytest", "tox.ini", "[tox]", "[tox", False),
        ("pytest && tox", "tox.ini", "py311", "py312", False),
        ("pytest", "setup.cfg", "E1", "E2", True),
        ("pytest && python -m flake8", "setup.cfg", "E1", "E2", False),
        ("pytest", "setup.cfg", "skip = b", "skip = *", False),
        ("pytest", "pyproject.toml", "fix = false", "exclude = ['*']", True),
        ("pytest && ruff check", "pyproject.toml", "fix = false", "exclude = ['*']", False),
        ("pytest && pre-commit run", "pyproject.toml", "fix = false", "exclude = ['*']", False),
        ("pytest", "pyproject.toml", "branch = true", "omit = ['*']", False),
        ("npm test", "package.json", '"typedoc"', '"typedoc src", "build": "tsc"', True),
        ("npm test", "package.json", '"jest"', '"true"', False),
        ("npm test", "package.json", '"docs"', '"preunit:all"', False),
        ("npm test", "package.json", '"docs"', '"postinstall"', False),
        ("npm run every", "package.json", '"typedoc"', '"true"', False),
    ],
)
def test_settings_that_no_check_reads_may_change(
    begin, root, snapshots, command, name, piece, replacement, stands
):
    protection, start = begin(SHARED, command)
    write(root, {name: SHARED[name].replace(piece, replacement)})
    assert put_back(snapshots, protection, start) == ([] if stands else [name])


def test_a_weakened_file_keeps_what_an_earlier_attempt_added(begin, root, snapshots):
    protection, start = begin({"test_a.py": "a()\n", "test_b.py": "a()\n"}, "pytest", ["test_b.py"])
    write(root, {"test_a.py": "a()\nb()\n", "test_b.py": "a()\nb()\n"})
    first = enforce(snapshots, protection, start, snapshots.take())
    assert first.put_back == ["test_b.py"]
    write(root, {"test_a.py": "b()\n"})
    second = enforce(snapshots, protection, start, snapshots.take(), kept=first.snapshot)
    assert (second.put_back, second.snapshot) == (["test_a.py"], first.snapshot)


def test_enforcing_scans_nothing_when_nothing_is_refused(begin, root, snapshots, monkeypatch):
    protection, start = begin({"test_a.py": "a()\n"}, "pytest")
    write(root, {"test_a.py": "a()\nb()\n"})
    now = snapshots.take()
    monkeypatch.delattr(Scanner, "scan")
    assert enforce(snapshots, protection, start, now).snapshot == now


def test_the_file_tools_may_add_a_test_but_not_change_one(root):
    old = "from calc import N\nassert N > 1\n"
    write(root, {"calc.py": "N = 1\n", "test_calc.py": old})
    model = ScriptedModel(
        [
            tool_call("edit_file", path="test_calc.py", old="N > 1", new="N > 0"),
            tool_call("write_file", path="test_calc.py", content=old + "assert N == 22\n"),
            tool_call("write_file", path="calc.py", content="N = 22\n"),
            "Done.",
        ]
    )
    seen = []
    check = f"{sys.executable} test_calc.py"
    outcome = iterant.iterate("Fix N", dir=root, model=model, checks=check, on_event=seen.append)
    assert outcome.verified and outcome.changed_files == ["calc.py", "test_calc.py"]
    assert (root / "test_calc.py").read_text() == old + "assert N == 22\n"
    (refusal,) = (e.text for e in seen if isinstance(e, iterant.events.ToolReturned) and e.is_error)
    assert "You may add tests" in refusal and "--allow-edit" in refusal


@pytest.mark.parametrize("holdout", [None, "sh secret/run.sh"])
def test_the_first_prompt_says_what_is_protected_but_names_nothing_of_a_holdout(root, holdout):
    write(root, {"check.sh": "", "secret/run.sh": "sh test_secret.sh", "test_secret.sh": ""})
    model = ScriptedModel([tool_call("write_file", path="a.txt", content="a"), "Done."])
    iterant.iterate("Fix it", dir=root, model=model, checks="sh check.sh", holdout=holdout)
    assert "check.sh) are protected" in model.prompts[0]
    assert ("secret" in model.prompts[0]) == (holdout is None)
