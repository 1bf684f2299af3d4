"""Taking out of a log whatever differs between two runs that failed in the same way."""

import os
import re
import tempfile

_ESCAPES = re.compile(r"(?:\x1b|#x1B)(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?)")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LONGEST_LINE = 2000
_SECONDS = r"\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds)\b"
_NOISE = (
    (r"\bat 0x[0-9a-fA-F]{6,}|(?<=\.\.\.)[0-9a-fx]{4,}(?=>)|\b0x[0-9a-f]{9,}\b", "0x…"),
    (r"(<\w*Mock [^>]*?) ?id='\d+'", r"\1"),
    (
        rf" (?:in|after|took) {_SECONDS}(?: \(\d+:\d\d:\d\d\))?"
        rf"| ?[(\[]{_SECONDS}[)\]]|\t{_SECONDS}",
        "",
    ),
    (r"(?im)^[^\w\n]{0,8}(?:duration(?:_ms)?|time|elapsed|start at)\b:? +[\d.:]+.*\n?", ""),
    (r"(?m)^\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.,]*Z?\]? *", ""),
    (r"(?i)\b(pid[ =:]+|node:|random(?:ly)?[ -]seed[ =:]+)\d+", r"\1…"),
    (r"(thread '[^']*') \(\d+\)", r"\1"),
)


def plain(output: str) -> str:
    """The text as a terminal would leave it, without colour, and with no endless line."""
    lines = _ESCAPES.sub("", output).split("\n")
    shown = (line.rstrip("\r").rpartition("\r")[2][:_LONGEST_LINE] for line in lines)
    return _CONTROLS.sub("", "\n".join(shown))


def steady(text: str) -> str:
    """Without timings, addresses and the made-up names of temporary files."""
    places = {"/tmp", "/var/tmp", "/dev/shm", tempfile.gettempdir().rstrip(os.sep)}
    temporary = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
    made_up = r"(?:/(?:pytest-|popen-gw|tmp|iterant-)[\w.-]*)*"
    text = re.sub(rf"(?<![\w.])(?:/private)?(?:{temporary})/[\w.-]*[\w]{made_up}", "<tmp>", text)
    for pattern, replacement in _NOISE:
        text = re.sub(pattern, replacement, text)
    return text
