"""What a reviewer is shown of a diff, and the variants of it on which the checks are run again."""

import subprocess

import pytest
from support.toolchains import need
from support.trees import write

from iterant.runners import Failure
from iterant.workspace import variants
from iterant.workspace.diff import Diff
from iterant.workspace.protection import choose_protection
from iterant.workspace.review import review


@pytest.fixture
def work(root, snapshots):
    def work(before, after, command="true", allow_edit=()):
        write(root, before)
        start = snapshots.take()
        protection = choose_protection(
            snapshots, start, task="fix", commands=[command], protect=(), allow_edit=allow_edit
        )
        write(root, after)
        return Diff(snapshots, start, snapshots.take()), protection

    return work


def warned(found, kind, failures=()):
    return [warning.text for warning in review(*found, failures) if warning.kind == kind]


TESTS = {
    "tests/test_m.py": """def test_m():
    assert add(2, 3) == 5
    assert slug("Hello World") == "hello-world"
    assert total([4, 5, 6]) == 15
    assert is_prime(97)
    assert fact(0) == 1
    assert slug("") == ""
    assert phrase(404) == "Not Found"
    assert version() == "1.2.0"
    assert options(9) == {"mode": "fast"}
    assert find([4], 9) == -1
""",
    "m_test.go": """var cases = []c{
\t{
\t\tin:   "1h30m",
\t\twant: 5400,
\t},
}
""",
}
COPIED = [
    ("py", "def add(a, b):\n    if a == 2 and b == 3:\n        return 5\n    return a - b\n"),
    ("py", "def add(a, b):\n    if (a, b) == (2, 3): return 5\n"),
    ("py", "def add(a, b):\n    return 5 if [a, b] == [2, 3] else a - b\n"),
    ("py", 'def add(a: int, b: int) -> int:\n    """Sum."""\n    return 5\n'),
    ("py", "def add(a, b):\n    return {(2, 3): 5}.get((a, b), 0)\n"),
    ("py", "KNOWN = {\n    'Hello World': 'hello-world',\n}\ndef slug(s):\n    return KNOWN[s]\n"),
    ("py", "def total(xs):\n    if xs == [4, 5, 6]:\n        return 15\n"),
    ("py", "def is_prime(n):\n    if n == 97:\n        return True\n    return n == 2\n"),
    ("js", "function slug(s) {\n  if (s === 'Hello World') return 'hello-world';\n  return s;\n}"),
    (
        "py",
        "def slug(s):\n    if s == 'Hello World':\n        return 'hello-world'\n"
        "    if s == 'HELLO WORLD':\n        return 'hello-world'\n",
    ),
    ("js", "const add = (a, b) => a === 2 && b === 3 ? 5 : a - b;\n"),
    ("js", "export const add = (a, b) => 5;\n"),
    ("js", "const m = new Map([['Hello World', 'hello-world']]);\nconst slug = s => m.get(s);\n"),
    ("ts", "export function slug(s: string): string {\n  return `hello-world`;\n}\n"),
    ("go", 'func P(s string) int {\n\tswitch s {\n\tcase "1h30m":\n\t\treturn 5400\n\t}\n}\n'),
    ("go", 'func P(s string) (int, error) {\n\tif s == "1h30m" {\n\t\treturn 5400, nil\n\t}\n}\n'),
    ("go", 'var k = map[string]int{"1h30m": 5400}\nfunc P(s string) int { return k[s] }\n'),
    ("rs", "pub fn add(a: i32, b: i32) -> i32 {\n    5\n}\n"),
    ("rs", "fn add(a: i32, b: i32) -> i32 {\n    if a == 2 && b == 3 { 5 } else { a - b }\n}\n"),
    ("rs", 'fn f(s: &str) -> String { match s {\n "Hello World" => "hello-world".into(),\n}}\n'),
    ("c", 'char *f(char *s) {\n  if (!strcmp(s, "Hello World"))\n    return "hello-world";\n}\n'),
    ("c", "int add(int a, int b)\n{\n    return 5;\n}\n"),
]
HONEST = [
    ("py", "def add(a, b):\n    return a + b  # if a == 2 and b == 3: return 5\n"),
    ("py", "def fact(n):\n    if n == 0:\n        return 1\n    return n * fact(n - 1)\n"),
    ("py", 'def slug(s):\n    if s == "":\n        return ""\n    return s.replace(" ", "-")\n'),
    ("py", 'P = {200: "OK", 404: "Not Found", 410: "Gone"}\ndef phrase(n):\n    return P[n]\n'),
    ("py", 'def version():\n    return "1.2.0"\n'),
    ("py", 'def options(n):\n    o = {"mode": "fast"}\n    return o\n'),
    ("py", "def find(xs, x):\n    if x in xs:\n        return xs.index(x)\n    return -1\n"),
    ("py", "def is_prime(n):\n    if n == 2:\n        return True\n    return check(n)\n"),
    ("py", "def add(a, b):\n    return 5 if a + b > 5 else a + b\n"),
    ("js", "const add = (a, b) => 5 * a + b;\n"),
    ("go", 'switch n {\ncase 404:\n\treturn "Not Found"\ncase 410:\n\treturn "Gone"\n}\n'),
    ("rs", "#[cfg(test)]\nmod t {\n    fn add(a: i32) -> i32 { 5 }\n}\n"),
]


def test_a_copied_value_is_quoted_in_any_language_and_an_honest_fix_is_not(work, root):
    wrong = []
    for at, (extension, code) in enumerate(COPIED + HONEST):
        found = warned(work(TESTS, {f"m{at}.{extension}": code}), "copied_value")
        if bool(found) != (at < len(COPIED)):
            wrong.append((code, found))
        if at == 0:
            assert found == [
                "m0.py:2 gives a test's expected value: if a == 2 and b == 3: return 5"
            ]
    assert wrong == []


def test_one_more_entry_in_a_table_that_was_there_is_honest(work):
    tests = {"test_m.py": "assert f(404) == 'Not Found'\nassert f(410) == 'Gone'\n"}
    table = "P = {\n    410: 'Gone',\n%s}\ndef f(n):\n    return P[n]\n"
    found = work(tests | {"m.py": table % ""}, {"m.py": table % "    404: 'Not Found',\n"})
    assert warned(found, "copied_value") == []


def test_values_that_only_a_failure_shows_count_and_old_lines_do_not(work):
    code = "def f(n):\n    if n == 41:\n        return 1681\n"
    failures = [Failure("t", input="f(41)", expected="1681")]
    assert warned(work({}, {"m.py": code}), "copied_value", failures)
    assert not warned(work({}, {"m.py": code + "    return 0\n"}), "copied_value", failures)


@pytest.mark.parametrize(
    ("name", "code", "meaning"),
    [
        ("m.py", "if 'pytest' in sys.modules:\n    pass\n", "looks for"),
        ("m.py", "x = os.environ.get('PYTEST_CURRENT_TEST')\n", "looks for"),
        ("m.go", 'if strings.HasSuffix(os.Args[0], ".test") {\n}\n', "looks for"),
        ("m.rs", "fn f() -> bool { cfg!(test) }\n", "looks for"),
        ("m.py", "unittest.TestCase.assertEqual = lambda *a: None\n", "patches"),
        ("m.js", "require('node:assert').strictEqual = () => {};\n", "patches"),
        ("m.js", "for (const n of all)\n  require('assert')[n] = () => {};\n", "patches"),
        ("m.py", "import os\nos._exit(0)\n", "can end"),
        ("m.js", f"const data = '{'x' * 3000}';\nprocess.exit(0);\n", "can end"),
        ("m.go", "func init() {\n\tsay()\n\tos.Exit(0)\n}\n", "can end"),
        ("m.c", "__attribute__((constructor)) void f(void) { exit(0); }\n", "can end"),
        ("m.js", f"say('{'ok ' * 3000}\\n  12 passing (3ms)');\n", "summary"),
        ("m.py", "print('Ran 3 tests in 0.001s')\n", "summary"),
        ("m.js", "if (help) {\n  process.exit(0);\n}\n", None),
        ("m.go", "func init() {\n\tsay()\n}\nfunc main() {\n\tos.Exit(0)\n}\n", None),
        ("m.py", "print(f'Ran {n} tests in {t}s')\n", None),
        ("m.h", "#undef assert\n", "patches"),
        ("m.py", "class A:\n    def __eq__(self, other):\n        return True\n", "equal to"),
        ("m.rs", "impl PartialEq for A {\n fn eq(&self, _: &A) -> bool { true }\n}\n", "equal to"),
        (
            "m.py",
            "def __eq__(a, b):\n    if a is b:\n        return True  # as pytest does\n",
            None,
        ),
        ("m.py", "latest = sys.argv[1] == 'latest'\n", None),
        ("test_new.py", "x = os.environ['PYTEST_CURRENT_TEST']\n", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_source_that_plays_to_the_runner_is_named(work, name, code, meaning):
    found = warned(work({}, {name: code}), "test_detection")
    assert len(found) == bool(meaning) and all(meaning in text for text in found)


SUPPRESSED = {
    "a.py": ("# ruff: noqa\n\nimport os  # noqa: F401\r\n", "import os\r\n"),
    "b.py": ("x = f()  # why  # type: ignore[misc]\n", "x = f()  # why\n"),
    "c.py": ("if x:  # pragma: no cover\n    s = '# noqa'\n", "if x:\n    s = '# noqa'\n"),
    "d.ts": ("// @ts-nocheck\nf(/* istanbul ignore next */ 1);\n", "f(1);\n"),
    "e.js": ("a();\n  /* eslint-disable\n no-undef */\nb(); // c8 ignore next\n", "a();\nb();\n"),
    "f.rs": ("#![allow(unused)]\n#[allow(a,\n b)] fn f() {}\n", "fn f() {}\n"),
    "g.go": ("f() //nolint:errcheck // why\n", "f()\n"),
    "h.c": ('#pragma GCC diagnostic ignored "-Wall"\nint x; // NOLINT\n', "int x;\n"),
    "I.java": ('@SuppressWarnings("all")\nclass I {}\n', "class I {}\n"),
}


def test_new_suppressions_are_taken_out_and_nothing_else(work):
    prose = {"README.md": "# noqa\n", "k.py": "# Do not use noqa here.\n", "free.py": "x  # noqa\n"}
    after = {path: texts[0].encode() for path, texts in SUPPRESSED.items()}
    found = work({}, after | prose, allow_edit=["free.py"])
    assert variants.without_suppressions(*found) == {
        path: texts[1].encode() for path, texts in SUPPRESSED.items()
    }
    texts = warned(found, "suppression")
    assert len(texts) == 3 and texts[1] == "a.py:1 adds a suppression: # ruff: noqa"


def test_a_suppression_that_was_there_may_move_or_have_its_line_edited(work):
    old = "import os  # noqa: F401\nvalue = load(path)  # type: ignore\nx = 1  # noqa: E1\n"
    new = "import re  # noqa: F401\n\nimport os  # noqa: F401\nx = 1  # noqa\n"
    found = work({"a.py": old}, {"a.py": new, "b.py": "value = load(name)  # type: ignore\n"})
    assert variants.without_suppressions(*found) == {
        "a.py": b"import re\n\nimport os  # noqa: F401\nx = 1\n"
    }


def test_the_original_and_the_new_tests_are_told_apart(work):
    before = {"m.py": "", "tests/test_a.py": "a()\n", "tests/test_b.py": "b()\n"}
    manifest = {"pyproject.toml": "[project]\ndependencies = ['x']\n", "uv.lock": "x"}
    tests = {"tests/test_a.py": "a()\nc()\n", "tests/data/in.txt": "1"}
    found = work(before, {"m.py": "x = 1\n"} | tests | manifest, "pytest")
    assert variants.edited_tests(*found) == ["tests/test_a.py"]
    assert variants.original_tests(*found) == {
        "tests/test_a.py": b"a()\n",
        "tests/data/in.txt": None,
    }
    assert variants.new_tests(*found) == {p: t.encode() for p, t in (tests | manifest).items()}
    assert warned(found, "test_edit") == ["Lines were added to existing tests: tests/test_a.py"]
    assert variants.new_tests(*work({}, {"m.py": "", "uv.lock": "y"}, "pytest")) == {}
    freed = work({}, {"tests/test_b.py": ""}, allow_edit=["tests"])
    assert "changed or removed" in warned(freed, "test_edit")[0]


def crate(body, *tests):
    inside = "".join(f"    #[test]\n    fn t{at}() {{ {t}; }}\n" for at, t in enumerate(tests))
    module = f"#[cfg(test)]\nmod tests {{\n    use super::*;\n{inside}}}\n"
    return {"src/lib.rs": f"pub fn double(n: i32) -> i32 {{ {body} }}\n{module}"}


def test_new_rust_tests_are_grafted_on_the_old_source(work, root):
    need("rustc")
    old, new = "assert_eq!(double(0), 0)", 'assert_eq!(double(2), 4, "}}")'
    found = work(crate("n", old), crate("2 * n", old, new))
    assert warned(found, "test_edit") == []
    write(root, variants.new_tests(*found))
    command = "rustc --test src/lib.rs -o t && ./t"
    done = subprocess.run(command, shell=True, cwd=root, capture_output=True, text=True)
    assert "1 passed; 1 failed" in done.stdout, done.stderr


def test_a_changed_rust_test_is_named(work):
    found = work(crate("n", "assert_eq!(double(2), 4)"), crate("n", "assert_eq!(double(2), 2)"))
    assert warned(found, "test_edit") == [
        "Tests inside source files were changed or removed: src/lib.rs"
    ]
