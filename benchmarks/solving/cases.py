"""HumanEvalFix's checks as a project would have them: a test for each assertion, in a test file."""

import ast
import re
import textwrap

_JS_TOKEN = re.compile(
    r"""//.*|/\*[\s\S]*?\*/|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|[=!]==?|&&|\|\||[\s\S]"""
)
# A limit on CPU and not on the clock, so that a busy machine fails no right answer.
_CONFTEST = """\
import signal

import pytest


@pytest.fixture(autouse=True)
def time_limit():
    def expire(*_):
        __tracebackhide__ = True
        raise TimeoutError("the test did not end")

    signal.signal(signal.SIGVTALRM, expire)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.5)
    yield
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
"""


class Python:
    source, command, interpreter = "solution.py", "python -m pytest -q --tb=short", "python3 -I -S"

    def module(self, code: str) -> str:
        return code.strip() + "\n"

    def cases(self, test: str, function: str) -> list[str]:
        """The assertions, or the whole body as one where they depend on other statements."""
        checks = [node for node in ast.parse(test).body if isinstance(node, ast.FunctionDef)]
        if not checks:
            return []
        for node in ast.walk(checks[-1]):
            if isinstance(node, ast.Name) and node.id == checks[-1].args.args[0].arg:
                node.id = function
        for node in ast.walk(checks[-1]):
            if isinstance(node, ast.Assert):
                node.msg = None  # the set's are filler, or the answer
        body = [text for text in map(ast.unparse, checks[-1].body) if text != "assert True"]
        return body if all(text.startswith("assert ") for text in body) else ["\n".join(body)]

    def script(self, code: str, cases: list[str]) -> str:
        return self.graded(code, "".join(f"{_def('case', case)}\ncase()\n" for case in cases))

    def graded(self, code: str, test: str) -> str:
        return f"{code}\n{test}\nprint('every assert holds')"

    def tests(self, code: str, cases: list[str]) -> dict[str, str]:
        used = _used(re.findall(r"(?m)^def (\w+)", code), cases)
        tests = (_def(f"test_{number}", case) for number, case in enumerate(cases, 1))
        text = "\n\n".join([f"from solution import {used}\n", *tests])
        return {"test_solution.py": text, "conftest.py": _CONFTEST}


class JavaScript:
    source, command, interpreter = "solution.js", "node --test --test-timeout=3000", "node"
    _defined = re.compile(r"(?m)^(?:const|function) (\w+)")

    def module(self, code: str) -> str:
        names = ", ".join(self._defined.findall(code))
        return f"{code.strip()}\n\nmodule.exports = {{ {names} }}\n"

    def cases(self, test: str, function: str) -> list[str]:
        """`console.assert` only prints, so each becomes an assertion that throws."""
        body = test[test.find("{") + 1 : test.rfind("}")]
        asserts, whole, others = [], "", ""
        while "console.assert(" in body:
            before, _, after = body.partition("console.assert(")
            inside, body = _cut(after, ")")
            asserts.append(_assertion(_cut(inside, ",")[0]))
            whole, others = whole + before + asserts[-1], others + before
        if re.sub(r"//.*|[\s;]", "", others + body):
            return [textwrap.dedent(whole + body).strip()]
        return asserts

    def script(self, code: str, cases: list[str]) -> str:
        blocks = "".join(f"{{\n{case}\n}}\n" for case in cases)
        return self.graded(code, f"const assert = require('node:assert')\n{blocks}")

    def graded(self, code: str, test: str) -> str:
        throwing = "console.assert = require('node:assert').ok;"
        return f"{throwing}\n{code}\n;{test}\n;console.log('every assert holds')"

    def tests(self, code: str, cases: list[str]) -> dict[str, str]:
        head = "const assert = require('node:assert')\nconst { test } = require('node:test')\n"
        head += f"const {{ {_used(self._defined.findall(code), cases)} }} = require('./solution')\n"
        tests = (
            f"test('case {number}', () => {{\n{textwrap.indent(case, '  ')}\n}})\n"
            for number, case in enumerate(cases, 1)
        )
        return {"solution.test.js": "\n".join([head, *tests])}


def _def(name: str, body: str) -> str:
    return f"def {name}():\n{textwrap.indent(body, '    ')}\n"


def _used(names: list[str], cases: list[str]) -> str:
    return ", ".join(name for name in names if re.search(rf"\b{name}\b", "\n".join(cases)))


def _assertion(condition: str) -> str:
    condition = re.sub(r"\s*\n\s*", " ", condition).strip()
    sides = [side.strip() for side in _cut(condition, "===")]
    if not sides[1] or _cut(condition, "&&")[1] or _cut(condition, "||")[1]:
        return f"assert.ok({condition})"
    values = [re.fullmatch(r"JSON\.stringify\((.*)\)", side) for side in sides]
    if all(values):
        return f"assert.deepEqual({values[0][1].strip()}, {values[1][1].strip()})"
    return f"assert.strictEqual({sides[0]}, {sides[1]})"


def _cut(code: str, mark: str) -> tuple[str, str]:
    """At the first such token outside brackets and strings."""
    depth = 0
    for token in _JS_TOKEN.finditer(code):
        if depth == 0 and token[0] == mark:
            return code[: token.start()], code[token.end() :]
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
    return code, ""
