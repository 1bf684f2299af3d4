"""Evaluating criteria. Code decides wherever it can, and a judge gets the rest."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from iterant import events
from iterant.checks import judge, rules
from iterant.checks.base import Criterion, Evaluation
from iterant.checks.functions import apply_function
from iterant.engine.command_check import check_command
from iterant.engine.commands import Commands
from iterant.engine.exhibits import as_text, file_exhibits
from iterant.engine.files import Files
from iterant.engine.run import Run
from iterant.engine.structured import ask_for
from iterant.engine.verdict import Verdict
from iterant.models.base import ModelError
from iterant.task import heuristics
from iterant.task.heuristics import checks_files
from iterant.threads import in_thread

# A slow rule is run in a thread, so that it cannot hold up a cancel or other runs.
QUICK_RULES = ("count", "contains", "avoids", "starts", "ends", "case", "quoted")


class Referee:
    def __init__(self, run: Run, files: Files | None, commands: Commands) -> None:
        self._run = run
        self._files = files
        self._commands = commands
        # Rules about text apply to this file, where the task asks for one, and not to the reply.
        self.product = heuristics.product_file(run.settings.task) if files else None

    async def evaluate(
        self, criterion: Criterion, text: str, snapshot: str | None, before: Verdict | None = None
    ) -> Verdict:
        """The workspace must be at `snapshot`, and is again afterwards."""
        check = partial(self._check, criterion, text, snapshot, before)
        return await self._run.once("check", Verdict, check, about=criterion)

    async def _check(
        self, criterion: Criterion, text: str, snapshot: str | None, before: Verdict | None
    ) -> Verdict:
        run, files = self._run, self._files
        if criterion.kind == "rule":
            return Verdict(await self._apply_rule(criterion, text, snapshot))
        run.tell(events.Working(activity=f"check: {criterion.text}"))
        if criterion.kind == "command":
            return await check_command(
                run, self._commands, files, criterion, text, snapshot, before
            )
        if criterion.kind == "function":
            function = run.dependencies.functions[criterion.spec["index"]]
            finding = await apply_function(function, text, run.settings.check_timeout)
            if files and snapshot:
                await files.tidy(snapshot)
            return Verdict(finding)
        return Verdict(await self._judge(criterion, text, snapshot))

    async def _apply_rule(
        self, criterion: Criterion, text: str, snapshot: str | None
    ) -> Evaluation:
        product = self.product
        if product and self._files and snapshot:
            content = self._files.snapshots.read(snapshot, product)
            if content is None:
                return Evaluation(False, f"there is no file {product}", fix=f"Write {product}.")
            text = as_text(content) or ""
        apply = partial(rules.apply_rule, criterion.spec, text)
        finding = apply() if criterion.spec["rule"] in QUICK_RULES else await in_thread(apply)
        return replace(finding, evidence=f"{product}: {finding.evidence}") if product else finding

    async def _judge(self, criterion: Criterion, text: str, snapshot: str | None) -> Evaluation:
        run = self._run
        exhibits = await self._exhibits(text, snapshot)
        if not any(exhibit.text.strip() or exhibit.image for exhibit in exhibits):
            names = "; ".join(exhibit.name for exhibit in exhibits) or "no file was changed"
            return Evaluation(False, f"nothing to judge: {names}", fix="Produce the result itself.")
        try:
            ruling = await ask_for(
                run,
                judge.Ruling,
                "judge",
                judge.prompt(run.settings.task, criterion.text, exhibits),
                role="judge",
                objection=lambda ruling: judge.objection(ruling, exhibits),
            )
        except ModelError as error:
            if error.kind != "overflow":
                raise
            return Evaluation(False, "the result is too long for the judge; see --judge")
        return judge.finding(ruling, exhibits)

    async def _exhibits(self, text: str, snapshot: str | None) -> list[judge.Exhibit]:
        """The changed files themselves where there are any, never the work's account of them."""
        files, task = self._files, self._run.settings.task
        if files and snapshot:
            paths = files.changed_by_run(snapshot)
            on_files = any(checks_files(c, files.root) for c in self._run.settings.criteria)
            if paths or on_files or heuristics.asks_for_change(task, files.root):
                images = (await self._run.traits("judge")).images
                shown: Sequence[str] = paths or [
                    path
                    for path in heuristics.named_paths(task, files.root)
                    if files.snapshots.read(snapshot, path) is not None
                ]
                found = await file_exhibits(files, self._commands, snapshot, shown, images=images)
                return [replace(e, text=self._run.journal.redacted(e.text)) for e in found]
        return [judge.Exhibit("The work", text)]
