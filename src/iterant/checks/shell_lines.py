"""Telling a shell command from other code, and reading a block of them."""

import re

from iterant.runners import known_programs

CODE_SPAN = re.compile(r"(?<!`)(`++)(.+?)\1")
_PROGRAMS = (
    "bash sh cd test grep rg curl diff git docker dotnet mix swift flutter dart zig cmake bazel "
    "ruby php java sbt rails gofmt staticcheck terraform turbo nx"
)
# A line that starts so changes what the next lines do, or is not whole without them.
_NEEDS_THE_REST = re.compile(r"(?m)^(?:(?:cd|export|source|set|for|if|while|\.) |\w+=\S*$)|<<|\{$")


def is_command(code: str) -> bool:
    """Not a name such as `parse()`, nor a sentence, nor a pattern such as `git show <id>`."""
    words = re.sub(r"^(?:\$ )?(?:\w+=\S* +)*", "", code.strip()).split()
    if not words or re.search(r"<[\w -]+>", code):
        return False
    program = re.sub(r"(?<=python)[\d.]+$", "", words[0])
    if program in _PROGRAMS.split():
        return len(words) > 1
    is_script = re.fullmatch(r"\./[\w./-]+|[\w./-]+\.sh|(?:[\w.-]+/)*bin/[\w.-]+", program)
    return bool(is_script) or program in known_programs()


def commands_in(block: str) -> list[str]:
    """One for each line, or else the whole as one script."""
    lines = [
        line.strip() for line in re.sub(r"\\\n\s*|(?<=&&)\n|(?<=\|)\n", " ", block).split("\n")
    ]
    # Where there are prompts, the other lines are output.
    lines = [line[2:] for line in lines if line.startswith("$ ")] or lines
    lines = [line for line in lines if line and not line.startswith("#")]
    if len(lines) > 1 and _NEEDS_THE_REST.search("\n".join(lines)):
        return ["\n".join(["set -e", *lines])]
    return [re.sub(r"""^([^'"#]*?)\s+#.*""", r"\1", line) for line in lines]
