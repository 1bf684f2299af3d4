"""The file that `--report` names."""

import os
from contextlib import suppress
from pathlib import Path

from iterant.errors import MachineError, UsageError
from iterant.fronts.report import markdown
from iterant.store.runs import Store


def checked(given: object, plan_file: str) -> str:
    """Its whole path. A report that could not be written is refused now, not in the morning."""
    if not isinstance(given, str | os.PathLike):
        raise UsageError(f"report must be the path of a file, not {given!r}.")
    path = Path(given).expanduser().resolve()
    if path == Path(plan_file):
        raise UsageError(f"The report would replace the plan {path.name}; name another file.")
    is_other = path.exists() and not path.is_file()
    if is_other or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise UsageError(
            f"The report cannot be written to {given}; name a file in a folder of yours."
        )
    return str(path)


def remove(target: str) -> None:
    """An earlier report would mislead after a kill, and an agent's `git add -A` would take it."""
    with suppress(OSError):
        Path(target).unlink()


def write(store: Store, run: str, target: str) -> None:
    path, text = Path(target), markdown.render(store, store.find(run))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # the work may have left a link there
        path.write_text(text, "utf-8")
    except OSError as error:
        raise MachineError(
            f"{path} could not be written ({error.strerror}); see `iterant show {run} --markdown`."
        ) from None
