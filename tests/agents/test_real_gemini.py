import json

from support.agent_cases import ToolCases
from support.loopback_server import Failure


class TestGemini(ToolCases):
    name = "gemini"
    widest = "--yolo"
    model = "gemini-2.5-pro"

    def test_what_it_did_before_its_turn_limit_is_checked(self):
        path = self.agent.home / ".gemini/settings.json"
        settings = json.loads(path.read_text())
        settings["model"]["maxSessionTurns"] = 1
        path.write_text(json.dumps(settings))
        self.agent.script(self.fix, "Never asked for.")
        outcome = self.iterate()
        assert outcome["verified"] and "turn limit" in " ".join(outcome["decisions"])

    def test_a_usage_limit_has_its_reset(self):
        retry = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "3000s"}
        error = {"code": 429, "message": "You exceeded your current quota.", "details": [retry]}
        self.agent.script(Failure(429, body={"error": error}))
        assert "It resets at" in self.iterate("--max-wait", "60")["reason"]
