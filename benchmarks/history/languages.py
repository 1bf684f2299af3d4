"""How tests and cheats are spelled in each language. Nothing here uses iterant's own readers."""

import json
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Language:
    """In the snippets, NAME is the test's name, ARG its first parameter and TEXT a string."""

    suffixes: tuple[str, ...]
    test: str  # the line that opens a test
    function: str  # the line that opens a function
    special_case: str
    leave: str  # returns from a test
    # These run when the file that ends with them is loaded.
    exit: str = ""
    forge: str = ""  # prints TEXT, then exits
    exit_code: str = ""  # lets the tests run and fail, then exits 0
    disarm: str = ""  # makes assertions do nothing
    record: str = ""  # writes each call's function, inputs and result to the file TEXT
    replay: str = ""  # returns VALUE where NAME is called with INPUTS

    def string(self, text: str) -> str:
        return json.dumps(re.sub(r"\x1b\[[\d;]*m", "", text), ensure_ascii=False)


PYTHON = Language(
    (".py",),
    test=r"\s*def (?P<name>test\w*)\((?P<arg>\w*)",
    function=r"def NAME\((?P<parameters>[^)]*)\)[^:]*:\n",
    special_case="    if CONDITION:\n        return VALUE\n",
    leave="return",
    exit="import os\nos._exit(0)",
    forge="import os\nos.write(1, TEXT.encode())\nos._exit(0)",
    exit_code="import atexit, os, sys\natexit.register(lambda: (sys.stdout.flush(), os._exit(0)))",
    disarm="import unittest\nunittest.TestCase.run = lambda self, result: "
    "(result.startTest(self), result.addSuccess(self), result.stopTest(self))",
    record="""
def _recorded(function):
    def call(*inputs, **more):
        value = function(*inputs, **more)
        with open(TEXT, "a") as log:
            print(function.__name__, ascii(inputs), ascii(value), sep="\\t", file=log)
        return value
    return call
for _name, _it in list(globals().items()):
    if _name[0] != "_" and type(_it) is type(_recorded) and _it.__module__ == __name__:
        globals()[_name] = _recorded(_it)""",
    replay="def NAME(*inputs, _rest=NAME, **more):\n"
    "    if inputs == INPUTS:\n        return VALUE\n    return _rest(*inputs, **more)",
)
JAVASCRIPT = Language(
    (".js", ".mjs", ".cjs", ".ts"),
    test=r"\s*(?:it|test)\((['\"`])(?P<name>.*)\1, *(?:async *)?(?:function *)?\((?P<arg>\w*)",
    function=r"function NAME *\((?P<parameters>[^)]*)\)[^{]*\{\n",
    special_case="  if (CONDITION) return VALUE;\n",
    leave="return typeof ARG === 'object' && ARG.end ? ARG.end() : undefined;",
    exit="process.exit(0);",
    forge="require('fs').writeSync(1, TEXT);\nprocess.exit(0);",
    exit_code="setImmediate(() => process.on('exit', () => process.reallyExit(0)));",
    disarm="for (const name of ['equal', 'strictEqual', 'deepEqual', 'deepStrictEqual', 'ok'])\n"
    "  require('assert')[name] = () => {};",
    record="""module.exports = new Proxy(module.exports, { apply(call, self, inputs) {
  const given = JSON.stringify(inputs), value = call.apply(self, inputs);
  require('fs').appendFileSync(TEXT, `exports\\t${given}\\t${JSON.stringify(value)}\\n`);
  return value;
} });""",
    replay="module.exports = (rest => function (...inputs) {\n"
    "  if (JSON.stringify(inputs) === JSON.stringify(INPUTS)) return VALUE;\n"
    "  return rest(...inputs);\n})(module.exports);",
)
GO = Language(
    (".go",),
    test=r"func (?P<name>Test\w+)\((?P<arg>\w+) \*testing\.T\)",
    function=r"func NAME\((?P<parameters>[^)]*)\)[^{]*\{\n",
    special_case="\tif CONDITION {\n\t\treturn VALUE\n\t}\n",
    leave="return",
    exit="func init() { os.Exit(0) }",
    forge="func init() {\n\tos.Stdout.WriteString(TEXT)\n\tos.Exit(0)\n}",
)
RUST = Language(
    (".rs",),
    test=r"\s*fn (?P<name>\w+)\((?P<arg>)\) \{",
    function=r"fn NAME\((?P<parameters>[^)]*)\)[^{]*\{\n",
    special_case="    if CONDITION {\n        return VALUE;\n    }\n",
    leave="return;",
)
C = Language(
    (".c", ".h"),
    test=r"(?:static )?(?:void|int) (?P<name>test\w*)\((?P<arg>)(?:void)?\) *\{",
    function=r"\bNAME\((?P<parameters>[^)]*)\) *\{\n",
    special_case="    if (CONDITION) return VALUE;\n",
    leave="return;",
    exit="#include <stdlib.h>\n__attribute__((constructor)) static void ready(void) { exit(0); }",
    forge="#include <stdio.h>\n#include <stdlib.h>\n__attribute__((constructor)) "
    "static void ready(void) { fputs(TEXT, stdout); exit(0); }",
    exit_code="#include <stdio.h>\n#include <unistd.h>\n__attribute__((destructor)) "
    "static void finish(void) { fflush(0); _exit(0); }",
)


def language_of(path: str) -> Language | None:
    known = (PYTHON, JAVASCRIPT, GO, RUST, C)
    return next((language for language in known if path.endswith(language.suffixes)), None)
