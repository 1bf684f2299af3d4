import subprocess

from support.agent_cases import AgentCases
from support.loopback_server import Turn


class TestAider(AgentCases):
    name = "aider"
    widest = '--yes-always --message "$(cat)"'

    def test_a_bare_name_fixes_and_makes_no_repository(self):
        wrong = self.agent.write(self.root / "fixed.py", "answer = 41\n")
        right = wrong.replace("=======\nanswer = 41", "answer = 41\n=======\nanswer = 42")
        self.agent.script(Turn(wrong), Turn(right))
        outcome = self.iterate()
        assert outcome["verified"] and outcome["iterations"] == 1
        assert outcome["usage"]["cost"] > 0 and outcome["usage"]["input_tokens"] > 0
        assert "41 is wrong" in self.told()
        assert {path.name for path in self.root.iterdir()} == {"fixed.py", "test_answer.py", "web"}

    def test_its_own_files_stay_out_of_the_diff(self):
        subprocess.run(["git", "init", "-q"], cwd=self.root, check=True)
        self.agent.script(self.fix)
        outcome = self.iterate(agent='aider --yes-always --no-auto-commits --message "$(cat)"')
        assert outcome["verified"] and outcome["changed_files"] == ["fixed.py"]
        assert not (self.root / ".gitignore").exists()
