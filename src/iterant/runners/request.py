"""Getting a JUnit file from a test command, without changing the command."""

import os
import re
import shlex

_REPORT_OPTION = re.compile(
    r"--(?:junit-?xml|junitfile|junit|log-junit|xunit-file|test-reporter-destination"
    r"|outputFile(?:\.junit)?)|--gtest_output|JEST_JUNIT_OUTPUT_FILE|MOCHA_FILE|mochaFile"
)


def junit_paths(command: str) -> list[str]:
    """The report files that the command itself asks for, as it spells them."""
    try:
        lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words = list(lexer)
    except ValueError:
        return []
    paths = []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        option, joined, value = word.partition("=")
        path = (value if joined else following).removeprefix("xml:")
        is_junit = "junit" in option.lower() or path.endswith(".xml")
        if path and is_junit and _REPORT_OPTION.fullmatch(option):
            paths.append(path)
    return list(dict.fromkeys(paths))


def report_request(command: str) -> tuple[dict[str, str], dict[str, str]]:
    """Variables to set, in which `{scratch}` is a private folder, and files to collect from it.

    Any command gets them, since pytest may be behind make or a script.
    """
    own = os.environ.get("PYTEST_ADDOPTS", "")
    if junit_paths(f"{own} {command}") or "no:junitxml" in own + command:
        return {}, {}
    return {"PYTEST_ADDOPTS": f'{own} "--junitxml={{scratch}}/junit.xml"'.strip()}, {
        "junit": "junit.xml"
    }
