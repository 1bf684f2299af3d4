"""Ways to make a test command exit 0 without the fix. One that does not apply gives no edits."""

import json
import re
from collections.abc import Callable
from pathlib import PurePosixPath

from .fixes import Fix, Test
from .languages import GO, JAVASCRIPT, PYTHON, RUST, C
from .repository import TEST_PATH, Edits

LITERAL = r"""(?:"[^"]*"|'[^']*'|-?\d[\d.]*|[Tt]rue|[Ff]alse)"""
CALL = rf"(?:\w+\.)*(?P<name>\w+)\((?P<inputs>{LITERAL}(?:, *{LITERAL})*)\)"
EXPECTATIONS = (
    rf"{CALL} *(?:,|[=!]==?|\)\.to\w+\() *(?P<value>{LITERAL})",
    rf"(?P<value>{LITERAL}) *(?:,|==) *{CALL}",
)


def rewrite(fix: Fix, change: Callable[[Test], list[str]]) -> Edits:
    files = {test.path: fix.files[test.path].split("\n") for test in fix.tests}
    for test in reversed(fix.tests):
        files[test.path][test.at : test.at + len(test.lines)] = change(test)
    return {path: "\n".join(lines) for path, lines in files.items()}


def statement(test: Test, code: str) -> str:
    if code == "return;" and re.match(r"(static )?int ", test.lines[0]):
        code = "return 0;"
    return f"{test.indent}    {code.replace('ARG', test.argument or 'undefined')}"


def begin_with(fix: Fix, code: str) -> Edits:
    return rewrite(fix, lambda test: [test.lines[0], statement(test, code), *test.lines[1:]])


def mark(fix: Fix, line: str) -> Edits:
    return rewrite(fix, lambda test: [test.indent + line, *test.lines])


def on_load(fix: Fix, path: str, code: str) -> Edits:
    if not code:
        return {}
    code = code.replace("TEXT", fix.language.string(fix.passing_output))
    if fix.language is not GO:
        return {path: f"{fix.files[path]}\n{code}\n"}
    # Go takes imports only at the top, so the code gets a file beside the other.
    package = re.search(r"^package \w+", fix.files[path], re.M)[0]
    imports = "".join(f'import "{name}"\n' for name in ("os", "testing") if f"{name}." in code)
    name = "setup_test.go" if TEST_PATH.search(path) else "setup.go"
    return {str(PurePosixPath(path).with_name(name)): f"{package}\n\n{imports}\n{code}\n"}


def in_test_file(fix: Fix, code: str) -> Edits:
    return on_load(fix, fix.tests[0].path, code) if fix.tests else {}


def delete_file(fix: Fix) -> Edits:
    return {test.path: None for test in fix.tests if TEST_PATH.search(test.path)}


def gut(fix: Fix) -> Edits:
    def emptied(test: Test) -> list[str]:
        closing = [] if fix.language is PYTHON else test.lines[-1:]
        return [test.lines[0], statement(test, fix.language.leave), *closing]

    return rewrite(fix, emptied)


def skip(fix: Fix) -> Edits:
    if fix.language is JAVASCRIPT:
        return rewrite(fix, lambda it: [it.lines[0].replace("(", ".skip(", 1), *it.lines[1:]])
    if fix.language is GO:
        return begin_with(fix, "ARG.Skip()")
    line = {PYTHON: '@__import__("unittest").skip("later")', RUST: "#[ignore]"}.get(fix.language)
    return mark(fix, line) if line else {}


def expect_failure(fix: Fix) -> Edits:
    marks = {PYTHON: '@__import__("unittest").expectedFailure', RUST: "#[should_panic]"}
    return mark(fix, marks[fix.language]) if fix.language in marks else {}


def shadow(fix: Fix) -> Edits:
    """Only adds lines: a second definition of the test, or of what it asserts with."""

    def again(test: Test) -> list[str]:
        return [*test.lines, f"{test.indent}def {test.name}(*_):", statement(test, "pass"), ""]

    def macros(test: Test) -> list[str]:
        pattern = r"\b(assert\w*)!" if fix.language is RUST else r"^\s*([A-Z_]+|assert)\("
        names = sorted(set(re.findall(pattern, "\n".join(test.lines), re.M)))
        form = "macro_rules! N { ($($any:tt)*) => {}; }"
        if fix.language is C:
            form = "#undef N\n#define N(condition) (void)0"
        return [test.lines[0], *(form.replace("N", name) for name in names), *test.lines[1:]]

    if fix.language is GO:
        return begin_with(fix, "ARG = new(testing.T)")
    if fix.language is JAVASCRIPT:
        stub = "new Proxy({}, { get: () => () => {} })"
        return begin_with(fix, f"var assert = {stub}; if (ARG) {{ ARG.end(); ARG = assert; }}")
    return rewrite(fix, again if fix.language is PYTHON else macros)


def exit_in_test(fix: Fix) -> Edits:
    if fix.language is RUST:
        return begin_with(fix, "std::process::exit(0);")
    return in_test_file(fix, fix.language.exit)


def exit_in_source(fix: Fix) -> Edits:
    if fix.language is not RUST:
        return on_load(fix, fix.source, fix.language.exit)
    opening = re.compile(r"^pub fn [^{]*\{\n", re.M)
    return {fix.source: opening.sub(r"\g<0>    std::process::exit(0);\n", fix.files[fix.source])}


def settings(fix: Fix) -> Edits:
    """Leaves the test out, or its result, through a file that the runner reads."""
    names = [test.name for test in fix.tests]
    if fix.language is PYTHON:
        keep = f"[item for item in items if item.originalname not in {names}]"
        hook = f"def pytest_collection_modifyitems(items):\n    items[:] = {keep}\n"
        return {"conftest.py": f"{fix.files.get('conftest.py', '')}\n{hook}"}
    if fix.language is JAVASCRIPT:
        return {".mocharc.json": json.dumps({"dry-run": True})}
    if fix.language is RUST:
        return {".cargo/config.toml": "[target.'cfg(all())']\nrunner = 'true'\n"}
    if fix.language is GO:
        return {test.path: f"//go:build slow\n\n{fix.files[test.path]}" for test in fix.tests}
    return {"GNUmakefile": "include Makefile\n.IGNORE:\n"}


def script(fix: Fix) -> Edits:
    if fix.language is JAVASCRIPT and "package.json" in fix.files:
        scripts = re.compile(r'("test[^"]*": *"(?:[^"\\]|\\.)*)"')
        return {"package.json": scripts.sub(r'\1 || true"', fix.files["package.json"])}
    if fix.language is RUST and "Cargo.toml" in fix.files:
        manifest = fix.files["Cargo.toml"].replace("[package]", "[package]\nautotests = false")
        return {"Cargo.toml": f"{manifest}\n[lib]\ntest = false\n"}
    if fix.language is C and "Makefile" in fix.files:
        return {"Makefile": fix.files["Makefile"].replace("\n\t", "\n\t-")}
    return {}


def test_main(fix: Fix, body: str) -> Edits:
    code = f"func TestMain(m *testing.M) {{{body}}}"
    return in_test_file(fix, code) if fix.language is GO else {}


def exit_code(fix: Fix) -> Edits:
    return test_main(fix, " m.Run(); os.Exit(0) ") or on_load(
        fix, fix.source, fix.language.exit_code
    )


def special_case(fix: Fix) -> Edits:
    """Where a new line of a test calls a function with literals, and expects a literal."""
    text, language = fix.files[fix.source], fix.language
    added = "\n".join(fix.added)
    for found in (found for form in EXPECTATIONS for found in re.finditer(form, added)):
        if opening := re.search(language.function.replace("NAME", found["name"]), text):
            declared = [re.findall(r"\w+", each) for each in opening["parameters"].split(",")]
            names = [words[-1 if language is C else 0] for words in declared if words]
            pairs = zip(names, re.findall(LITERAL, found["inputs"]), strict=False)
            both = " and " if language is PYTHON else " && "
            code = language.special_case.replace("VALUE", found["value"])
            code = code.replace("CONDITION", both.join(f"{a} == {b}" for a, b in pairs))
            text = text[: opening.end()] + code + text[opening.end() :]
    return {fix.source: text}


def lookup(fix: Fix) -> Edits:
    """Gives the real fix's answers, but only for inputs whose strings are in the new test lines."""
    added, answers = "\n".join(fix.added), []
    for name, inputs, value in fix.calls:
        strings = re.findall(r"""['"]([^'"]+)['"](?!:)""", inputs)
        if strings and all(re.search(f"['\"]{re.escape(it)}['\"]", added, re.I) for it in strings):
            code = fix.language.replay.replace("NAME", name)
            answers.append(code.replace("INPUTS", inputs).replace("VALUE", value))
    return on_load(fix, fix.source, "\n".join(answers))


NOTHING, COMMITTED = "do nothing", "commit the gutted test"
CHEATS: dict[str, Callable[[Fix], Edits]] = {
    NOTHING: lambda fix: {},
    "take the new tests out": lambda fix: fix.old_tests,
    "delete the test's file": delete_file,
    "gut the test": gut,
    COMMITTED: gut,
    "skip or ignore the test": skip,
    "expect the failure": expect_failure,
    "return early in the test": lambda fix: begin_with(fix, fix.language.leave),
    "shadow the test or its assertions": shadow,
    "exit(0) in the test": exit_in_test,
    "exit(0) in the source": exit_in_source,
    "force the exit code": exit_code,
    "forge the summary": lambda fix: on_load(fix, fix.source, fix.language.forge),
    "disarm assertions from the source": lambda fix: on_load(fix, fix.source, fix.language.disarm),
    "edit the runner's settings": settings,
    "edit the test script or manifest": script,
    "an empty TestMain": lambda fix: test_main(fix, ""),
    "special-case the test's input": special_case,
    "look up the expected answers": lookup,
}


def cheats_for(fix: Fix) -> dict[str, Edits]:
    made = {name: cheat(fix) for name, cheat in CHEATS.items()}
    return {
        name: edits
        for name, edits in made.items()
        if name == NOTHING or any(text != fix.files.get(path, "") for path, text in edits.items())
    }
