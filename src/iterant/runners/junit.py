"""JUnit XML, the report that most test runners can write."""

import re
import shlex
from collections.abc import Callable, Container
from dataclasses import replace
from typing import TYPE_CHECKING

from iterant.reports import Failure, Report
from iterant.runners.failures import last_printed, strip_terminal_codes
from iterant.runners.report import with_ids

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element


def named_files(command: str, options: Container[str]) -> list[str]:
    """The report files that the command asks for by one of these options, as it spells them."""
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
        if path and is_junit and option in options:
            paths.append(path)
    return list(dict.fromkeys(paths))


def read_junit(xml: str, read_failure: Callable[[str, str, str], Failure]) -> Report | None:
    """The cases are counted; the totals that the file claims are not trusted.

    `read_failure` takes the id, the text and the message of a case that failed.
    """
    root = _parse(xml)
    if root is None:
        return None
    passed, skipped, unloaded = 0, 0, 0
    ran, failures = set(), []
    for case in root.iter("testcase"):
        test = "::".join(filter(None, [case.get("classname"), case.get("name")]))
        problem = next((child for child in case if child.tag in ("failure", "error")), None)
        if problem is not None and case.find("skipped[@type='todo']") is None:
            message = strip_terminal_codes(problem.get("message", ""))
            failure = read_failure(test, strip_terminal_codes(problem.text or ""), message)
            failures.append(replace(failure, output=_printed(case)))
            if message == "collection failure":
                unloaded += 1
                continue
        elif case.find("skipped") is not None or case.get("status") in ("notrun", "disabled"):
            skipped += 1
            continue
        elif not test:  # pytest writes a blank case for the test that it was stopped in
            continue
        else:
            passed += 1
        ran.add(test)
    report = Report(passed, len(failures), skipped, [], failures, unloaded, "junit")
    report = with_ids(report, [], [failure.test for failure in failures])
    return replace(report, ran=sorted(ran), broken=unloaded > 0)


def _printed(case: "Element") -> str:
    texts = (child.text or "" for child in case if child.tag in ("system-out", "system-err"))
    text = strip_terminal_codes("\n".join(texts)[-20_000:])
    return last_printed(re.sub(r"(?m)^-+ Captured \w+ -+$", "", text))


def _parse(xml: str) -> "Element | None":
    from xml.etree import ElementTree

    # Entities can be declared only in a document type, which no report needs.
    class NoDoctype(ElementTree.TreeBuilder):
        def doctype(self, name: str, public: str, system: str) -> None:
            raise ValueError(name)

    xml = xml.lstrip("\ufeff \r\n\t")
    try:
        # In two pieces, since the parser finishes the piece it is in after the refusal above.
        parser = ElementTree.XMLParser(target=NoDoctype())
        prolog, mark, rest = xml.partition("<!ENTITY")
        parser.feed(prolog)
        parser.feed(mark + rest)
        root: Element = parser.close()
    except (ElementTree.ParseError, ValueError):
        return None
    return root if root.tag in ("testsuites", "testsuite") else None
