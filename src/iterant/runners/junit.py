"""Reading JUnit XML."""

from xml.etree import ElementTree

from iterant.runners.cleaning import plain
from iterant.runners.failures import from_pytest
from iterant.runners.report import Report


def _parse(xml: str) -> ElementTree.Element | None:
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
        root: ElementTree.Element = parser.close()
    except (ElementTree.ParseError, ValueError):
        return None
    return root if root.tag in ("testsuites", "testsuite") else None


def read_junit(xml: str) -> Report | None:
    """The cases are counted; the totals that the file claims are not trusted."""
    root = _parse(xml)
    if root is None:
        return None
    passed, skipped, unloaded = 0, 0, 0
    ran, failures = set(), []
    for case in root.iter("testcase"):
        test = "::".join(filter(None, [case.get("classname"), case.get("name")]))
        problem = next((child for child in case if child.tag in ("failure", "error")), None)
        if problem is not None:
            message = plain(problem.get("message", ""))
            failures.append(from_pytest(test, plain(problem.text or ""), message))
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
    failures.sort(key=lambda failure: failure.test)  # parallel runs finish in any order
    return Report(passed, len(failures), skipped, sorted(ran), failures, unloaded, "junit")
