"""aider."""

from iterant.agents.base import Agent, Invocation, Purpose, Transcript
from iterant.agents.command_line import CommandLine
from iterant.events import Event, TextStreamed


class Aider(Agent):
    name = "aider"
    scratch = (".aider.*.history*", ".aider.tags.cache.v*/**")

    def invocation(self, written: str, purpose: Purpose) -> Invocation:
        line = CommandLine(written)
        flags = ["--no-gitignore"]
        if not line.has("-m", "--msg", "--message", "-f", "--message-file"):
            flags += ["--yes-always", "--no-auto-commits", "--message-file", "/dev/stdin"]
        return Invocation(line.adding(flags))

    def transcript(self) -> Transcript:
        return _Transcript()


class _Transcript(Transcript):
    def read(self, line: str) -> list[Event]:
        return [TextStreamed(text=f"{line}\n")]
