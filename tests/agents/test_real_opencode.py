import pytest
from support.agent_cases import ToolCases
from support.loopback_server import Failure


class TestOpencode(ToolCases):
    name = "opencode"
    widest = "run --auto --agent build"

    def price(self, input_tokens, output_tokens):
        return pytest.approx((input_tokens * 3 + output_tokens * 15) / 1e6)  # as its config says

    def test_it_may_run_only_the_check_and_its_own_files_are_no_change(self):
        (self.root / ".opencode").mkdir()
        self.check_that_only_the_check_may_be_run()

    def test_a_usage_limit_is_known(self):
        self.agent.script(lambda body: Failure(429, "Usage limit.", headers={"retry-after": "0"}))
        assert "usage limit" in self.iterate("--max-wait", "0")["reason"]
