"""The file tools of a small model. It copies line numbers into what it writes, and it fills in
every argument that it is offered.
"""

from iterant.tools.base import ToolResult
from iterant.tools.files import FileTools


class PlainFileTools(FileTools):
    plain = True

    def read_file(self, path: str, start_line: int = 1, end_line: int = -1) -> str | ToolResult:
        """Read a text file, or a range of its lines."""
        return super().read_file(path, start_line, end_line)

    def edit_file(self, path: str, old: str, new: str) -> str:  # type: ignore[override]
        """Replace `old`, which must occur exactly once in the file, with `new`."""
        return super().edit_file(path, old, new)

    def search_files(self, pattern: str, path: str = ".", glob: str = "*") -> str:  # type: ignore[override]
        """Find lines that match a regular expression."""
        return super().search_files(pattern, path, glob)
