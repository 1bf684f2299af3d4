"""Set aside the text that a criterion quotes, so that only its own words are read as English."""

import re

# What stands for a quotation: its number between two private-use characters.
LITERAL = "\ue000\\d+\ue001"
AND_OR = r"(?:,? (?:and|or|nor|&) |, ?)"

_QUOTED = re.compile(
    r"""(?<![^\s(:,])(?:
        (?P<slashed>/(?:\\.|[^\\])+?/[imsx]*)
      | "(?P<double>(?:\\"|[^"])+)" | [“„](?P<curly>[^“”]+)[”“"] | «\s?(?P<angled>[^»]+?)\s?»
      | `(?P<code>[^`]+)` | ['‘](?P<single>(?:[^'’]|(?<=\w)['’](?=\w))+)['’]
    )(?![^\s,.;)])""",
    re.VERBOSE | re.DOTALL,
)


class Literals:
    def __init__(self, words: str) -> None:
        self._found: list[re.Match[str]] = []
        self.masked = " ".join(_QUOTED.sub(self._set_aside, words).split())

    def _set_aside(self, match: re.Match[str]) -> str:
        self._found.append(match)
        return f"\ue000{len(self._found) - 1}\ue001"

    def texts(self, items: str, *, bare: bool = False) -> list[str] | None:
        """The items of a list. With `bare`, single words need no quotation marks."""
        texts = []
        for item in re.split(AND_OR, items, flags=re.IGNORECASE):
            if re.fullmatch(LITERAL, item):
                match = self._found[int(item[1:-1])]
                if match["slashed"]:
                    return None
                texts.append(match[match.lastgroup or 0].replace('\\"', '"'))
            elif bare and re.fullmatch(r"\w+(?:['’-]\w+)*", item):
                texts.append(item)
            else:
                return None
        return texts

    def pattern(self, item: str) -> tuple[str, bool]:
        """A quotation as a regular expression, and whether it was written between slashes."""
        match = self._found[int(item[1:-1])]
        if not match["slashed"]:
            return match[match.lastgroup or 0], False
        body, _, flags = match[0][1:].rpartition("/")
        return f"(?{flags}){body}" if flags else body, True
