import json
import time
from pathlib import Path

from support.agent_cases import FIX, ToolCases
from support.command import wait_until
from support.loopback_server import Failure, Turn
from support.real_agents import KEY


class TestClaude(ToolCases):
    name = "claude"
    widest = "--dangerously-skip-permissions --allowedTools Bash,Write"
    model = "claude-opus-5-6"

    def test_a_command_with_no_permission_of_its_own_can_work(self):
        self.test_it_fixes_runs_the_check_and_no_more_and_has_a_cost('claude -p "$(cat)"')

    def test_a_cost_budget_holds(self):
        self.go_on_for_ever()
        limit = self.price(2500, 250).expected
        outcome = self.iterate("--max-cost", limit, agent="claude --model opus")
        assert outcome["status"] == "budget" and len(self.agent.requests) == 3
        assert outcome["usage"]["cost"] == self.price(3000, 300)

    def test_what_it_did_before_its_turn_limit_is_checked(self):
        self.agent.script(self.fix, "Never asked for.")
        outcome = self.iterate(agent="claude -p --permission-mode acceptEdits --max-turns 1")
        assert outcome["verified"] and len(self.agent.requests) == 1
        assert "turn limit" in " ".join(outcome["decisions"])

    def test_a_usage_limit_is_waited_out(self):
        resets = []

        def reply(body):
            if not resets:
                resets.append(int(time.time()) + 3)
            if time.time() >= resets[0]:
                return "Done." if (self.root / "fixed.py").exists() else self.fix
            limit = {"status": "rejected", "reset": resets[0], "representative-claim": "five_hour"}
            headers = {f"anthropic-ratelimit-unified-{name}": v for name, v in limit.items()}
            return Failure(429, headers=headers)

        self.agent.script(reply)
        outcome = self.iterate(ANTHROPIC_API_KEY="", CLAUDE_CODE_OAUTH_TOKEN=KEY)
        assert outcome["verified"] and outcome["iterations"] == 1
        assert len(self.agent.requests) == 3

    def test_its_own_format_and_a_pipe_still_give_text(self):
        self.agent.script(self.fix, Turn("Done."))
        outcome = self.iterate(agent="claude -p --permission-mode acceptEdits | tr a-z A-Z && true")
        assert outcome["verified"] and outcome["result"].strip() == "DONE."

    def test_its_own_json_format_has_a_cost(self):
        self.agent.script(self.fix, Turn("Done."))
        outcome = self.iterate(agent="claude --output-format json")
        assert outcome["result"] == "Done." and outcome["usage"]["cost"] > 0

    def test_drafts_work_in_their_own_copies(self):
        def reply(body):
            told = json.dumps(body["messages"])
            if "This is draft 1 of 2" in told:
                return Turn("", hang=True)
            if "tool_result" in told:
                return "Done."
            wait_until(lambda: "This is draft 1 of 2" in json.dumps(self.agent.requests))
            (copy,) = Path(self.agent.env["ITERANT_HOME"]).glob("workspaces/*-draft2-??????")
            return self.agent.write(copy / "fixed.py", FIX)

        self.agent.script(reply)
        outcome = self.iterate("--parallel", "2")
        assert outcome["verified"] and outcome["changed_files"] == ["fixed.py"]
        assert (self.root / "fixed.py").read_text() == FIX
