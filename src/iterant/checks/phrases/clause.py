"""One demand, with its subject and its `must` or `does not` taken off."""

import re
from dataclasses import dataclass

from iterant.checks.phrases.literals import Literals
from iterant.checks.rules.base import Spec

HAS = r"(?:ha(?:s|ve|ving)|contain(?:s|ing)?|includ(?:es?|ing)|us(?:es?|ing)|with)"
WITHOUT = (
    rf"(?:(?:{HAS} )?(?:no(?: use of)?|none of|neither)|without(?: using)?|free (?:of|from)"
    r"|(?:avoid(?:s|ing)?|omits?|excludes?|refrains? from)(?: using| the use of)?)"
)

_SUBJECT = (
    r"(?:(?:the|your) )?(?:(?:whole|entire|final) )?"
    r"(?:response|reply|answer|output|result|text)|it|(?:the )?code(?= is| must| should)|there"
)
_OPENING = re.compile(
    r"(?:please )?(?:(?:make sure|ensure)(?: that)? |(?:keep|make|write) )?"
    rf"(?P<subject>(?:{_SUBJECT})(?:['’]s)? )?"
    r"(?:(?P<negated>(?:(?:must|should|shall|does|do|may|can|is|are) ?(?:not|never)|never"
    r"|(?:mustn|shouldn|doesn|don|can|isn|aren)['’]?t) )"
    r"|(?:must|should|shall|ha(?:s|ve) to|needs? to) )?"
    r"(?:(?:always|also) )?(?:(?:is|are|be|stays?) )?",
    re.IGNORECASE,
)
_WHOLE = r"(?:the|your) (?:(?:whole|entire) )?(?:response|reply|answer|output)"
# A demand is about the whole reply whether or not it says so.
_OF_THE_WHOLE = re.compile(
    rf"^in {_WHOLE},? | (?:anywhere )?in {_WHOLE}$"
    rf"|(?:(?<=^wrap)|(?<=^start)|(?<=^begin)|(?<=^end)|(?<=^finish)|(?<= around)) {_WHOLE}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Clause:
    text: str
    negated: bool
    has_subject: bool
    literals: Literals

    @classmethod
    def read(cls, words: str, literals: Literals) -> "Clause":
        words, mentions = _OF_THE_WHOLE.subn("", words)
        opening = _OPENING.match(words)
        assert opening  # every part of it is optional
        has_subject = bool(opening["subject"] or mentions)
        return cls(words[opening.end() :], bool(opening["negated"]), has_subject, literals)

    def match(self, pattern: str) -> re.Match[str] | None:
        return re.fullmatch(pattern, self.text, re.IGNORECASE)


def all_of(specs: list[Spec]) -> Spec:
    checks = [check for spec in specs for check in spec.get("checks", [spec])]
    return checks[0] if len(checks) == 1 else {"rule": "all", "checks": checks}
