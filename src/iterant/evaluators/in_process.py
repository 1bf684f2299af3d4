"""Evaluating the criteria that Python decides: rules about text, and the user's own functions."""

from dataclasses import replace
from functools import partial

from iterant.checks import rules
from iterant.checks.base import Evaluation
from iterant.checks.functions import apply_function
from iterant.evaluators.base import Candidate, Evaluator
from iterant.threads import in_thread

# A slow rule is run in a thread, so that it cannot hold up a cancel or other runs.
QUICK_RULES = ("count", "contains", "avoids", "starts", "ends", "case", "quoted")


class RuleEvaluator(Evaluator):
    async def evaluate(self, candidate: Candidate) -> Evaluation:
        spec, product = self.criterion.spec, self.workspace.product
        text = self.workspace.read_text(candidate.snapshot, product) if product else candidate.text
        if text is None:
            return Evaluation(False, f"there is no file {product}", fix=f"Write {product}.")
        apply = partial(rules.apply_rule, spec, text)
        found = apply() if spec["rule"] in QUICK_RULES else await in_thread(apply)
        return replace(found, evidence=f"{product}: {found.evidence}") if product else found


class FunctionEvaluator(Evaluator):
    async def evaluate(self, candidate: Candidate) -> Evaluation:
        function = self.run.dependencies.functions[self.criterion.spec["index"]]
        found = await apply_function(function, candidate.text, self.run.settings.check_timeout)
        await self.workspace.discard_since(candidate.snapshot)
        return found
