"""Evaluating `cites its sources`, against the pages that the run's tools have fetched."""

import posixpath
from dataclasses import replace
from functools import partial

from iterant.checks.base import Evaluation
from iterant.checks.sources import check_sources
from iterant.evaluators.base import Candidate
from iterant.evaluators.in_process import RuleEvaluator
from iterant.threads import in_thread
from iterant.wording import some

DOCUMENTS = (".md", ".txt", ".rst", ".html")


class SourcesEvaluator(RuleEvaluator):
    async def evaluate(self, candidate: Candidate) -> Evaluation:
        workspace, snapshot = self.workspace, candidate.snapshot
        subject = await self._subject(snapshot)
        paths = subject.files or await self._handed_over(candidate)
        texts = [workspace.read_text(snapshot, path) for path in paths]
        if None in texts:
            return await self._on_file(paths[texts.index(None)], snapshot)
        if not (paths or subject.reply):
            return await super().evaluate(candidate)  # which asks for the file
        start = workspace.files.start if workspace.files else None
        check = partial(
            check_sources,
            [*filter(None, texts), *[candidate.text] * subject.reply],
            tuple(self.run.state.fetched),
            [workspace.read_text(start, path) or "" for path in paths],
        )
        found = await in_thread(check)
        return replace(found, evidence=f"{some(paths)}: {found.evidence}") if paths else found

    async def _handed_over(self, candidate: Candidate) -> tuple[str, ...]:
        """The documents that the run wrote and the reply points to, though the task named none."""
        files, snapshot = self.workspace.files, candidate.snapshot
        if files is None or snapshot is None:
            return ()

        def written() -> list[str]:
            now = set(files.snapshots.files(snapshot))
            return [path for path in files.changed_by_run(snapshot) if path in now]

        return tuple(
            path
            for path in await files.work(written)
            if path.lower().endswith(DOCUMENTS) and posixpath.basename(path) in candidate.text
        )
