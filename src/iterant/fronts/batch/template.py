"""`Describe {name}`. This is not `str.format`, which would reach into attributes."""

import re
from collections.abc import Callable

from iterant.errors import UsageError
from iterant.fronts.batch.rows import column_name

# Braces around anything with a quote or a line break in it are JSON or code, and stay as they are.
_PIECE = re.compile(r"""(\{\{|\}\}|\{(?=[^{}]*\w)[^{}"\n]{1,200}\})""")
_LONGEST = 100_000


class Template:
    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or len(text) > _LONGEST:
            raise UsageError(f"The template must be text of at most {_LONGEST:,} characters.")
        self._pieces: list[tuple[str, bool]] = []  # text, and whether it names a column
        doubled = 0
        for index, piece in enumerate(_PIECE.split(text)):
            if index % 2 == 0:
                self._pieces.append((piece, False))
            elif piece == "{{":
                doubled += 1
                self._pieces.append(("{", False))
            elif piece == "}}":  # without an opening pair, it closes two JSON objects
                self._pieces.append(("}" if doubled else piece, False))
                doubled = max(doubled - 1, 0)
            else:
                self._pieces.append((column_name(piece[1:-1]), True))
        self.columns = tuple(dict.fromkeys(name for name, is_column in self._pieces if is_column))
        if not self.columns:
            raise UsageError('The template names no column; write one as in "Describe {name}".')

    def fill(self, cell: Callable[[str], str]) -> str:
        return "".join(cell(text) if is_column else text for text, is_column in self._pieces)
