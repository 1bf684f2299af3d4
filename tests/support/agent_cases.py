"""What must hold of `iterant iterate --agent NAME`, with the real program and a scripted model."""

import json

import genai_prices
import pytest
from support.loopback_server import Turn
from support.real_agents import RealAgent

from iterant.agents import agent_for
from iterant.agents.base import Purpose

CHECK = "cd web && python ../test_answer.py 'the (first) one'"
TEST = """
try:
    from fixed import answer
except ImportError as error:
    exit(error)
print("all", "is", "well") if answer == 42 else exit(f"{answer} is wrong")
"""
FIX = "answer = 42\n"


class AgentCases:
    name = ""
    widest = ""  # its flags that allow the most

    @pytest.fixture(autouse=True)
    def _project(self, tmp_path):
        self.root = tmp_path / "project"
        (self.root / "web").mkdir(parents=True)
        (self.root / "web/index.html").write_text("<p>\n")
        (self.root / "test_answer.py").write_text(TEST)
        with RealAgent(self.name, tmp_path) as self.agent:
            self.fix = self.agent.write(self.root / "fixed.py", FIX)
            yield

    def iterate(self, *flags, agent=None, **variables):
        flags = ("--check", CHECK, "--agent", agent or self.name, "--json", *flags)
        ran = self.agent.iterant("iterate", "Add fixed.py", *flags, cwd=self.root, **variables)
        return ran.json

    def files(self):
        found = (path.relative_to(self.root) for path in self.root.rglob("*") if path.is_file())
        return {str(path) for path in found if path.parts[0] != ".git"}

    def told(self):
        """All that the model has been sent, in its last request."""
        return json.dumps(self.agent.requests[-1])

    def test_a_bad_key_stops_the_run_without_another_try(self):
        self.agent.server.key = "another"
        outcome = self.iterate()
        assert (outcome["status"], outcome["iterations"]) == ("error", 0)
        assert "sign in" in outcome["reason"]
        assert 1 <= len(self.agent.requests) <= 3

    def test_a_judge_changes_no_file_whatever_its_flags(self):
        self.agent.script([self.fix, self.agent.shell("touch made")], "It fails.")
        known, before = agent_for(self.name), self.files()
        call = known.invocation(f"{self.name} {self.widest}", Purpose(read_only=True))
        ran = self.agent.run("sh", "-c", call.command, cwd=self.root, stdin=b"Judge", **call.env)
        transcript = known.transcript()
        for line in ran.out.splitlines():
            transcript.read(line)
        transcript.close(ran.code, ran.err)
        assert transcript.message and not transcript.failure
        assert self.files() == before


class ToolCases(AgentCases):
    """For the agents that call tools and report their tokens."""

    model = ""  # the one that it asks for

    def price(self, input_tokens, output_tokens):
        usage = genai_prices.Usage(input_tokens=input_tokens, output_tokens=output_tokens)
        return pytest.approx(float(genai_prices.calc_price(usage, self.model).total_price))

    def forbidden(self):
        """Steps that a bare name may not take."""
        outside = self.agent.write(self.root.parent / "outside.txt", "x\n")
        return [self.agent.shell("python -c \"open('made', 'w')\""), outside]

    def test_it_fixes_runs_the_check_and_no_more_and_has_a_cost(self, agent=None):
        steps = ([*self.forbidden(), self.fix], [self.agent.shell(CHECK)])
        self.agent.script(
            *(Turn("", calls, usage=(1000, 100)) for calls in steps),
            Turn("The rate limit of 429 is gone.", usage=(1000, 100)),
        )
        outcome = self.iterate(agent=agent)
        assert outcome["verified"] and outcome["result"] == "The rate limit of 429 is gone."
        assert "all is well" in self.told()
        assert outcome["changed_files"] == ["fixed.py"]
        assert not (self.root.parent / "outside.txt").exists()
        usage = outcome["usage"]
        assert (usage["input_tokens"], usage["output_tokens"]) == (3000, 300)
        assert usage["cost"] == self.price(3000, 300)

    def test_a_token_budget_ends_a_call_that_would_go_on(self):
        self.go_on_for_ever()
        outcome = self.iterate("--token-budget", "2500")
        assert outcome["status"] == "budget"
        assert outcome["usage"]["input_tokens"] >= 3000 and outcome["usage"]["cost"] > 0

    def go_on_for_ever(self):
        def reply(body):
            number = len(self.agent.requests)
            note = self.agent.write(self.root / f"note{number}.txt", "More.\n")
            return Turn("", [note], usage=(1000, 100), hang=number > 8)

        self.agent.script(reply)
