"""Reading from a task's words whether a script is the work, or the judge of the work.

In doubt it is the judge: that mistake is reported and mended with --allow-edit, the other is not.
"""

import posixpath
import re

_CHANGE = (
    r"(?:fix|repair|debug|correct|edit|change|modify|update|rewrite|refactor|improve|implement"
    r"|finish|complete|extend|optimi[sz]e|speed up|port|add|remove|write|regenerate)"
)
_THE = r"(?:(?:the|my|our|broken|buggy|script|file|program) )*"
# Each of these is matched against the clause before the name.
_DIRECT = re.compile(rf"\b{_CHANGE} {_THE}(?:\S+\.\w+(?:,| and|, and) )*$")
_INSIDE = re.compile(rf"(?:\b{_CHANGE}\b|\bbugs?\b).* (?:in|inside|to|of) {_THE}$")
_MAKE = re.compile(rf"\b(?:make|get) {_THE}$")
_FORBIDDEN = re.compile(r"\b(?:not|never|without|\w+n['’]t|except|avoid|no)\b(?: \S+){0,3} $")
_AS_JUDGE = re.compile(
    r"\b(?:until|so|according|described|shown|listed|found|reported|specified|pass\w*|satisf\w+)\b"
    r"|\b(?:fail\w*|tests?|checks?|assert\w*|cases?) (?:in|of) \W*$"
)
# And these against what follows it.
_MUST_PASS = re.compile(
    r"(?:['’]s)?(?: \w+){0,2}? (?:pass|succe|green|happy|exit|fail|complain|accept|stop|ok\b)"
)
_IS_BROKEN = re.compile(
    r" (?:is (?:broken|buggy|wrong|too slow)|has (?:an? |some )?\S* ?bug|crashes)"
)


def named_as_work(task: str, path: str) -> bool:
    text = " ".join(re.sub(r"[`\"*]|(?<!\w)'|'(?!\w)", "", task.lower()).split())
    name = re.escape(posixpath.basename(path).lower())
    # A script called `test` is not named by that word.
    folder = r"(?:[\w./-]*/)" + ("?" if "." in name or name.endswith("makefile") else "")
    for mention in re.finditer(rf"(?<![\w./-]){folder}{name}(?![\w/-]|\.\w)", text):
        if not f"/{path.lower()}".endswith("/" + mention[0].removeprefix("./")):
            continue
        before = re.split(r"[.;:!?] ", text[max(0, mention.start() - 300) : mention.start()])[-1]
        after = text[mention.end() :]
        if _FORBIDDEN.search(before):
            continue
        if (
            (_DIRECT.search(before) and not re.match(r"(?:['’]s)? fail", after))
            or (_INSIDE.search(before) and not _AS_JUDGE.search(before))
            or (_MAKE.search(before) and not _MUST_PASS.match(after))
            or _IS_BROKEN.match(after)
        ):
            return True
    return False
