"""Evaluating the criteria that Python decides: rules about text, and the user's own functions."""

import os
from dataclasses import replace
from functools import partial

from iterant.checks import rules
from iterant.checks.base import Evaluation
from iterant.checks.functions import apply_function
from iterant.evaluators.base import Candidate, Evaluator
from iterant.task.subject import REPLY, Facts, Subject, subject_of
from iterant.threads import in_thread

# A slow rule is run in a thread, so that it cannot hold up a cancel or other runs.
QUICK_RULES = ("count", "contains", "avoids", "starts", "ends", "case", "quoted")
QUICK_LENGTH = 20_000  # characters
OTHERWISE = 'if the rule is for the reply, end the task with "Reply only."'


class RuleEvaluator(Evaluator):
    async def evaluate(self, candidate: Candidate) -> Evaluation:
        subject, found = await self._subject(candidate.snapshot), []
        for path in subject.files:
            found.append(await self._on_file(path, candidate.snapshot))
        if subject.reply:
            found.append(await self._apply(candidate.text))
        if not found:
            evidence = f"the task asks for a file, and none was written; {OTHERWISE}"
            return Evaluation(False, evidence, fix="Write the file.")
        return next((each for each in found if not each.passed), found[-1])

    async def _subject(self, snapshot: str | None) -> Subject:
        files, settings = self.workspace.files, self.run.settings
        if files is None:
            return REPLY
        if snapshot is None or settings.strategy == "explore":  # its paths are only ever answers
            return Subject((product,)) if (product := self.workspace.product) else REPLY

        def decide() -> Subject:
            now = set(files.snapshots.files(snapshot))
            facts = Facts(
                before=set(files.snapshots.files(files.ledger.stretches(snapshot)[0][0])),
                changed=sorted(now.intersection(files.changed_by_run(snapshot))),
                exists=lambda path: os.path.exists(files.root / path),
            )
            return subject_of(self.criterion.spec, settings.task, facts)

        return await files.work(decide)

    async def _on_file(self, path: str, snapshot: str | None) -> Evaluation:
        # The user was told of the product at the start. Any other file may be a wrong guess.
        remedy = "" if path == self.workspace.product else f"; {OTHERWISE}"
        text = self.workspace.read_text(snapshot, path)
        if text is None:
            return Evaluation(False, f"there is no file {path}{remedy}", fix=f"Write {path}.")
        found = await self._apply(text)
        if found.passed or not remedy:
            return replace(found, evidence=f"{path}: {found.evidence}")
        fix = f"Edit {path}. {found.fix}".strip()
        return replace(found, evidence=f"{path}: {found.evidence}{remedy}", fix=fix)

    async def _apply(self, text: str) -> Evaluation:
        apply = partial(rules.apply_rule, self.criterion.spec, text)
        is_quick = self.criterion.spec["rule"] in QUICK_RULES and len(text) <= QUICK_LENGTH
        return apply() if is_quick else await in_thread(apply)


class FunctionEvaluator(Evaluator):
    async def evaluate(self, candidate: Candidate) -> Evaluation:
        run, workspace = self.run, self.workspace
        found = await apply_function(
            run.dependencies.functions[self.criterion.spec["index"]],
            candidate.text,
            run.settings.check_timeout,
            reads_only_text=not (workspace.files or workspace.tools.has_given),
            others=run.dependencies.functions,
        )
        await workspace.discard_since(candidate.snapshot)
        return found
