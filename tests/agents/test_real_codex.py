import os
import signal
import time

from support.agent_cases import CHECK, ToolCases
from support.command import finish, wait_until
from support.loopback_server import Failure, Turn

from iterant.durations import local_time


class TestCodex(ToolCases):
    name = "codex"
    widest = "exec --dangerously-bypass-approvals-and-sandbox -c sandbox_mode=danger-full-access -"
    model = "gpt-4.1"

    def forbidden(self):
        return []  # it may run anything in its sandbox, which lets it write in temporary folders

    def test_a_usage_limit_has_its_reset(self):
        resets = int(time.time()) // 60 * 60 + 3 * 86400 + 30
        error = {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": resets}
        note = self.agent.write(self.root / "note.txt", "Begun.\n")
        self.agent.script(Turn("", [note], usage=(1000, 100)), Failure(429, body={"error": error}))
        outcome = self.iterate(**{name: os.environ[name] for name in {"TZ"} & set(os.environ)})
        assert outcome["status"] == "error" and local_time(resets + 30) in outcome["reason"]
        assert outcome["usage"]["input_tokens"] == 1000

    def test_what_it_did_before_its_turn_failed_is_checked(self):
        """It has no turn limit. A reply that the server refuses ends its turn as one would."""
        self.agent.script(self.fix, Failure(400, "No more turns."))
        outcome = self.iterate(agent="codex exec --sandbox workspace-write -")
        assert outcome["verified"] and "No more turns." in " ".join(outcome["decisions"])

    def test_a_request_is_paid_for_though_its_command_never_ends(self):
        hang = self.agent.shell("touch begun; sleep 600")
        self.agent.script(Turn("", [self.fix], usage=(1000, 100)), Turn("", [hang], usage=(7, 3)))
        flags = ("--check", CHECK, "--agent", "codex", "--json")
        running = self.agent.start("iterant", "iterate", "Add fixed.py", *flags, cwd=self.root)
        wait_until((self.root / "begun").exists)
        (log,) = self.agent.home.glob(".codex/sessions/*/*/*/*.jsonl")
        wait_until(lambda: log.read_text().count('"token_usage_record"') == 2)
        running.send_signal(signal.SIGTERM)
        usage = finish(running).json["usage"]
        assert (usage["input_tokens"], usage["output_tokens"]) == (1007, 103)
        assert usage["cost"] == self.price(1007, 103)
