"""Goals on files. A result is the folder's text as JSON. The check never gives the answer away."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from iterant.small_model.file_tools import PlainFileTools

from .tasks import Task


def load(_sets: Path) -> Iterator[Task]:
    listed = yaml.safe_load(Path(__file__).with_suffix(".yml").read_text())
    for rank, row in enumerate(listed, 1):
        yield _task(rank, row["goal"], row["files"], row["files"] | row["want"])


def _task(rank: int, goal: str, files: dict[str, str], wanted: dict[str, str]) -> Task:
    def check(result: str) -> tuple[bool, str]:
        found = json.loads(result or "{}")
        for name, text in wanted.items():
            if name not in found:
                return False, f"{name} does not exist"
            if _lines(found[name]) != _lines(text):
                is_input = files.get(name) == text
                return False, f"{name} {'was changed' if is_input else 'has the wrong content'}"
        return True, "every file is right"

    async def grade(result: str) -> bool:
        return check(result)[0]

    return Task(rank, goal, grade, [check], files=files)


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


class Folder:
    def __init__(self, path: Path, task: Task) -> None:
        self.path, self._check = path, task.criteria[0]
        tools = PlainFileTools(path, refuse_write=lambda _: None).tools()
        self.tools = {tool.spec.name: tool for tool in tools}

    def result(self) -> str:
        files = sorted(path for path in self.path.iterdir() if path.is_file())
        return json.dumps({path.name: path.read_text(errors="replace") for path in files})

    def check(self, _reply: str = "") -> tuple[bool, str]:
        """the files are as the goal asks"""
        return self._check(self.result())


@contextmanager
def fresh(task: Task) -> Iterator[Folder]:
    with tempfile.TemporaryDirectory() as path:
        for name, text in task.files.items():
            Path(path, name).write_text(text)
        yield Folder(Path(path), task)
