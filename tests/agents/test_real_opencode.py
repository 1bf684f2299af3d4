from support.agent_cases import ToolCases
from support.loopback_server import Failure


class TestOpencode(ToolCases):
    name = "opencode"
    widest = "run --auto --agent build"
    cost = (3000 * 3 + 300 * 15) / 1e6

    def test_a_usage_limit_is_known(self):
        self.agent.script(lambda body: Failure(429, "Usage limit.", headers={"retry-after": "0"}))
        assert "usage limit" in self.iterate("--max-wait", "0", "--timeout", "40")["reason"]
