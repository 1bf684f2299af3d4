"""aider, which prints only text."""

import re
import shlex

from iterant.agents.base import Agent, Failure, Invocation, Purpose, Transcript
from iterant.agents.command_line import CommandLine
from iterant.agents.failures import failure_from
from iterant.agents.usage import total
from iterant.events import Event, TextStreamed
from iterant.models.base import Tokens

_MESSAGE = ("-m", "--msg", "--message", "-f", "--message-file")
_OF_THE_MODEL = ("--model", "--openai-api-base", "--api-key", "--set-env", "--env-file", "--config")
# It says yes to every question, so it must not be asked these.
_UNATTENDED = ("auto-commits", "dirty-commits", "analytics", "check-update", "detect-urls")
_READ_ONLY = ("--chat-mode", "ask", "--dry-run", "--map-tokens", "0")
# Or else it would make a repository.
_NO_NEW_REPOSITORY = " $(git rev-parse 2>/dev/null || echo --no-git)"

_NUMBER = r"(\d{1,9}(?:\.\d+)?)"
_USAGE = re.compile(rf"Tokens: {_NUMBER}(k?) sent,.*? {_NUMBER}(k?) received\.")
_COST = re.compile(rf"Cost: \$[\d.]+ message, \${_NUMBER} session\.$")
_LONGEST_TEXT = 100_000


class Aider(Agent):
    name = "aider"
    # Not `.aider*`: its settings and `.aiderignore` are the user's.
    scratch = (".aider.*.history", ".aider.chat.history.md", ".aider.tags.cache.v*/**")

    def invocation(self, written: str, purpose: Purpose) -> Invocation:
        line = CommandLine(written)
        if purpose.read_only:
            line = line.keeping(_OF_THE_MODEL)
        whole = line.has(*_MESSAGE)
        off = ["gitignore", *["pretty"] * line.is_ours_to_read, *(() if whole else _UNATTENDED)]
        flags = [f"--no-{name}" for name in off if not line.has(f"--{name}", f"--no-{name}")]
        if whole:
            return Invocation(line.adding(flags))
        flags += ["--yes-always", "--message-file", "/dev/stdin"]
        flags += ["--chat-history-file", "/dev/null", "--input-history-file", "/dev/null"]
        if purpose.read_only:
            flags += _READ_ONLY
        elif purpose.checks and not line.has("--test-cmd"):
            # It would run them in the user's own shell, which may be fish.
            checks = (f"sh -c {shlex.quote(check)}" for check in purpose.checks)
            flags += ["--auto-test", "--test-cmd", " && ".join(checks)]
        # It offers to open any address in an error, and would take its own yes.
        return Invocation(line.adding(flags, unquoted=_NO_NEW_REPOSITORY), {"BROWSER": "true"})

    def transcript(self) -> Transcript:
        return _Transcript()


class _Transcript(Transcript):
    """Each reply ends in a line of usage. So an error after the last such line is aider's own."""

    def __init__(self) -> None:
        super().__init__()
        self._text = ""  # since its banner, or the last line of usage
        self._in_banner = False

    def read(self, line: str) -> list[Event]:
        line = line.rstrip()
        if usage := _USAGE.match(line):
            sent, received = (float(usage[n]) * (1000 if usage[n + 1] else 1) for n in (1, 3))
            self.tokens = total([self.tokens or Tokens(), Tokens(int(sent), int(received))])
            self.message, self._text = self._text.strip(), ""
        elif self.tokens is None and (self._in_banner or line.startswith("Repo-map: ")):
            self._in_banner, self._text = bool(line), ""
        else:
            self._text = f"{self._text}{line}\n"[-_LONGEST_TEXT:]
        if (usage or line.startswith("Cost: ")) and (cost := _COST.search(line)):
            self.cost = float(cost[1])
        if self.tokens is None and line.startswith("No LLM model was specified and no API keys"):
            self.failure, self.retries_in_vain = (
                Failure("bad_key", line),
                True,
            )  # or log in, it says
        return [TextStreamed(text=f"{line}\n")]

    def close(self, exit_code: int | None, errors: str) -> None:
        if limit := re.search(r"^Only \d+ reflections allowed.*", self._text, re.MULTILINE):
            self.failure = Failure("turn_limit", limit[0])
        elif found := re.findall(
            r"^litellm\.\w+: .*(?:\n(?!litellm).+)*", self._text, re.MULTILINE
        ):
            self.failure = failure_from(" ".join(found[-1].split()))
