"""Source code in any language, with its comments and strings told from the rest."""

import functools
import posixpath
import re
from dataclasses import dataclass

# Pygments' name for the language of each file extension.
_LANGUAGES = {
    extension: language
    for language, extensions in {
        "python": "py pyi",
        "javascript": "js mjs cjs",
        "typescript": "ts mts cts",
        "tsx": "jsx tsx",
        "html": "vue svelte",
        "go": "go",
        "rust": "rs",
        "c": "c h",
        "cpp": "cc cpp cxx hh hpp",
        "csharp": "cs",
        "java": "java",
        "kotlin": "kt kts",
        "scala": "scala",
        "swift": "swift",
        "dart": "dart",
        "ruby": "rb",
        "php": "php",
        "perl": "pl pm t",
        "lua": "lua",
        "elixir": "ex exs",
        "bash": "sh bash bats",
    }.items()
    for extension in extensions.split()
}
_LONGEST = 1_000_000  # a longer file is generated, and would take many seconds to read


@dataclass(frozen=True)
class Source:
    """Three views of a file. They have one length, so a match in one is a place in the others."""

    text: str
    code: str  # with spaces for comments
    bare: str  # and a double quote for each character of a string, its line ends too
    comments: tuple[tuple[int, int], ...] = ()

    def line_number(self, at: int) -> int:
        return self.text.count("\n", 0, at) + 1

    def line_span(self, at: int) -> tuple[int, int]:
        end = self.text.find("\n", at)
        return self.text.rfind("\n", 0, at) + 1, len(self.text) if end < 0 else end

    def line(self, at: int) -> str:
        return self.text[slice(*self.line_span(at))].strip()

    def opening(self, at: int) -> int | None:
        """The place of the innermost bracket that is open here, if it is near."""
        depth = 0
        for place in range(at - 1, max(at - 4000, -1), -1):
            depth += (self.bare[place] in ")]}") - (self.bare[place] in "([{")
            if depth < 0:
                return place
        return None

    def closing(self, opening: int) -> int:
        """The place just past the bracket that closes the one at `opening`."""
        depth = 0
        for bracket in re.compile(r"[][(){}]").finditer(self.bare, opening):
            depth += 1 if bracket[0] in "([{" else -1
            if depth == 0:
                return bracket.end()
        return len(self.bare)


def language(path: str) -> str | None:
    """None for data, prose and languages that are not known here."""
    return _LANGUAGES.get(posixpath.splitext(path)[1][1:])


def decode(content: bytes | None) -> str:
    return (content or b"").decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


@functools.lru_cache(maxsize=64)
def parse(path: str, text: str) -> Source:
    name = language(path)
    if name is None or len(text) > _LONGEST:
        return Source(text, text, text)
    from pygments.lexers import get_lexer_by_name
    from pygments.token import Comment, String

    code, bare, comments = list(text), list(text), list[tuple[int, int]]()
    # The lexers expect plain line ends, and one at the end.
    plain = text.replace("\r", " ").replace("\ufeff", " ") + "\n"
    at = 0
    for _, token, value in get_lexer_by_name(name).get_tokens_unprocessed(plain):
        kinds = token.split()  # its own, and each broader one
        start, at = at, at + len(value)
        end = min(at, len(text))
        is_directive = Comment.Preproc in kinds or Comment.PreprocFile in kinds
        if (Comment in kinds and not is_directive) or (String.Doc in kinds and name == "rust"):
            code[start:end] = bare[start:end] = blank(text[start:end])
            if comments and comments[-1][1] == start and text[start - 1] != "\n":
                start = comments.pop()[0]
            comments.append((start, end))
        elif String in kinds:
            bare[start:end] = '"' * (end - start)
    return Source(text, "".join(code), "".join(bare), tuple(comments))
