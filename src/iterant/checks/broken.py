"""Telling a Python check that is broken from one that raises to reject a text."""

import dis
import os
from types import TracebackType

from iterant.checks.base import Broken

# Neither JSON nor code, so a check that parses its text fails on this in a way of its own.
PROBE = "Some other text, of two lines.\nIt has 1 number."
# What asserting, parsing and indexing raise when a text is not as it should be.
_REJECTIONS = (AssertionError, ValueError, IndexError, StopIteration)


def how_sure(error: BaseException, text: str, *, reads_only_text: bool) -> Broken:
    """That the check is at fault, should it raise the same on another text.

    A check that can read the work's files may fail on those, whatever the text is.
    """
    calls = _calls(error)
    if not calls:  # a built-in function, or one that does not take a text
        return "yes" if isinstance(error, TypeError) else "no"
    in_own_module = calls[-1].tb_frame.f_globals is calls[0].tb_frame.f_globals
    if in_own_module and type(error) is NameError:
        return "yes"
    if isinstance(error, AttributeError) and error.obj is text:
        return "yes"
    if not reads_only_text or isinstance(error, AssertionError):
        return "no"
    if not _has_read(calls[0], text) or (in_own_module and isinstance(error, ImportError)):
        return "yes"
    found_nothing = isinstance(error, AttributeError) and error.name and error.obj is None
    return "no" if found_nothing or isinstance(error, _REJECTIONS) else "maybe"


def signature(error: BaseException) -> tuple[type, str]:
    """Without the message, which may quote the text."""
    return type(error), place(error)


def place(error: BaseException) -> str:
    """The line of the check at which it raised."""
    for call in _calls(error)[:1]:
        return f"{os.path.basename(call.tb_frame.f_code.co_filename)}:{call.tb_lineno}"
    return ""


def _calls(error: BaseException) -> list[TracebackType]:
    """From the check's own frame inwards."""
    calls, call = list[TracebackType](), error.__traceback__
    while call:
        package = str(call.tb_frame.f_globals.get("__name__")).partition(".")[0]
        if calls or package not in ("iterant", "asyncio", "concurrent", "threading"):
            calls.append(call)
        call = call.tb_next
    return calls


def _has_read(call: TracebackType, text: str) -> bool:
    """Whether the code up to the failing instruction names the variable that holds the text."""
    frame = call.tb_frame
    names = [name for name, value in frame.f_locals.items() if value is text]
    ran = (each for each in dis.get_instructions(frame.f_code) if each.offset <= call.tb_lasti)
    # From Python 3.13 one instruction may load two variables.
    used = [each.argval if isinstance(each.argval, tuple) else (each.argval,) for each in ran]
    return not names or any(name in loaded for name in names for loaded in used)
