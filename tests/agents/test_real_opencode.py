import pytest
from support.agent_cases import ToolCases
from support.loopback_server import Failure


class TestOpencode(ToolCases):
    name = "opencode"
    widest = "run --auto --agent build"

    def price(self, input_tokens, output_tokens):
        return pytest.approx((input_tokens * 3 + output_tokens * 15) / 1e6)  # as its config says

    def test_what_it_did_within_its_steps_is_checked_and_its_own_files_are_no_change(self):
        (self.root / ".opencode").mkdir()
        self.agent.script(self.fix, "Out of steps.")
        outcome = self.iterate(OPENCODE_CONFIG_CONTENT='{"agent": {"build": {"steps": 2}}}')
        assert "maximum number of steps" in self.told().lower()
        assert outcome["verified"] and outcome["changed_files"] == ["fixed.py"]
        assert (self.root / ".opencode/.gitignore").exists()

    def test_a_usage_limit_is_known(self):
        self.agent.script(lambda body: Failure(429, "Usage limit.", headers={"retry-after": "0"}))
        assert "usage limit" in self.iterate("--max-wait", "0")["reason"]
