"""Take the fence off a reply that is one code block."""

import re
import textwrap

_OPENING = re.compile(r"^ {0,3}(`{3,}+|~{3,}+)[^`\n]*\n", re.MULTILINE)
_INLINE = re.compile(r"```(?:(?:json|yaml|python)\s)?([^\n]+)```")
_MAX_CHATTER = 400  # characters before the block, and again after it


def payload(text: str) -> str:
    """The body of a reply's one fenced block, if little else is there; otherwise the text."""
    if inline := _INLINE.fullmatch(text.strip()):
        return inline[1].strip()
    opening = _OPENING.search(text)
    if not opening:
        return text
    fence, lead_in, rest = opening[1], text[: opening.start()], text[opening.end() :]
    closing = re.search(rf"^ {{0,3}}{fence}{fence[0]}*+[ \t\r]*$", rest, re.MULTILINE)
    if not closing:
        return text
    sign_off = rest[closing.end() :]
    if fence in sign_off or max(len(lead_in.strip()), len(sign_off.strip())) > _MAX_CHATTER:
        return text
    # A fence in a docstring or in a YAML block scalar is part of the answer, not its wrapping.
    in_docstring = lead_in.count('"""') % 2 or lead_in.count("'''") % 2
    if in_docstring or re.search(r": [|>][-+]?\s*$", lead_in, re.MULTILINE):
        return text
    return textwrap.dedent(rest[: closing.start()].replace("\r\n", "\n")).strip("\n")
