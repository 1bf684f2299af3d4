"""One demand as a row of tokens, each of a kind that the vocabulary knows."""

import re
from dataclasses import dataclass, replace

from iterant.checks.phrases.vocabulary import PATTERNS, Token, tokens
from iterant.checks.rules.base import Spec

# These change no rule, wherever they stand.
HARMLESS = ("filler", "subject", "be", "in", "a", "pause")
NEGATIONS = ("not", "no", "forbidden")

_QUOTED = re.compile(
    r"""(?<![^\s(:,\[])(?:
        (?P<slashed>/(?:\\.|[^\\])+?/[imsx]*)
      | "(?P<double>(?:\\"|[^"])+)" | [“„](?P<curly>[^“”]+)[”“"] | «\s?(?P<angled>[^»]+?)\s?»
      | `(?P<code>[^`]+)` | ['‘](?P<single>(?:[^'’]|(?<=\w)['’](?=\w))+)['’]
    )(?![^\s,.;)\]])""",
    re.VERBOSE | re.DOTALL,
)


class Literals:
    """Sets quotations aside, so that only a criterion's own words are read as English."""

    def __init__(self, words: str) -> None:
        self._found: list[re.Match[str]] = []
        self.masked = " ".join(_QUOTED.sub(self._set_aside, words).split())

    def _set_aside(self, match: re.Match[str]) -> str:
        self._found.append(match)
        return f"\ue000{len(self._found) - 1}" + ("\ue002" if match["slashed"] else "\ue001")

    def text(self, item: str) -> str:
        """What an item of a list spells, in quotation marks or bare."""
        if not re.fullmatch(PATTERNS["QUOTE"], item):
            return item
        match = self._found[int(item[1:-1])]
        return match[match.lastgroup or 0].replace('\\"', '"')

    def texts(self, items: str) -> list[str]:
        return [
            self.text(item) for item in re.split(PATTERNS["AND_OR"], items, flags=re.IGNORECASE)
        ]

    def pattern(self, item: str) -> str:
        match = self._found[int(item[1:-1])]
        if not match["slashed"]:
            return match[match.lastgroup or 0]
        body, _, flags = match[0][1:].rpartition("/")
        return f"(?{flags}){body}" if flags else body


@dataclass(frozen=True)
class Clause:
    tokens: tuple[Token, ...]
    literals: Literals

    @classmethod
    def read(cls, words: str, literals: Literals) -> "Clause":
        return cls(tuple(tokens(words.replace("’", "'"))), literals)

    @property
    def negated(self) -> bool:
        return bool(self.all(*NEGATIONS))

    def all(self, *kinds: str) -> list[Token]:
        return [token for token in self.tokens if token.kind in kinds]

    def one(self, *kinds: str) -> Token | None:
        found = self.all(*kinds)
        return found[0] if len(found) == 1 else None

    def says_only(self, *kinds: str) -> bool:
        """Whether every word is harmless or of these kinds, with at most one negation."""
        known = all(token.kind in kinds or token.kind in HARMLESS for token in self.tokens)
        return known and len(self.all(*NEGATIONS)) < 2

    def before(self, token: Token) -> "Clause":
        return replace(self, tokens=self.tokens[: self.tokens.index(token)])

    def after(self, token: Token) -> "Clause":
        return replace(self, tokens=self.tokens[self.tokens.index(token) + 1 :])

    def between(self, one: Token, other: Token) -> "Clause":
        first, last = sorted((one, other), key=self.tokens.index)
        return self.after(first).before(last)

    def without(self, *tokens: Token) -> "Clause":
        return replace(self, tokens=tuple(each for each in self.tokens if each not in tokens))

    @property
    def kinds(self) -> list[str]:
        return [token.kind for token in self.tokens]


def all_of(specs: list[Spec]) -> Spec:
    checks = [check for spec in specs for check in spec.get("checks", [spec])]
    return checks[0] if len(checks) == 1 else {"rule": "all", "checks": checks}
