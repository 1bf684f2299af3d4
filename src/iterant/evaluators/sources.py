"""Evaluating `cites its sources`, against the pages that the run's tools have fetched."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from iterant.checks.base import Evaluation
from iterant.checks.sources import check_sources
from iterant.evaluators.base import Candidate
from iterant.evaluators.in_process import RuleEvaluator
from iterant.threads import in_thread
from iterant.wording import some

DOCUMENTS = (".md", ".txt", ".rst", ".html")
THE_REPLY = "the reply"


class SourcesEvaluator(RuleEvaluator):
    """Which text is the result is a guess. It decides where a link is needed, and no more."""

    async def evaluate(self, candidate: Candidate) -> Evaluation:
        workspace, snapshot = self.workspace, candidate.snapshot
        subject, changed = await self._subject(snapshot), await self._changed_documents(snapshot)
        paths = list(dict.fromkeys([*subject.files, *changed]))
        read = {path: workspace.read_text(snapshot, path) for path in paths}
        texts = {path: text for path, text in read.items() if text is not None}
        if missing := [path for path in subject.files if path not in texts]:
            return await self._on_file(missing[0], snapshot)
        named = subject.files or [p for p in texts if posixpath.basename(p) in candidate.text]
        if not (named or subject.reply):
            return await super().evaluate(candidate)  # which asks for the file
        texts[THE_REPLY] = candidate.text
        start = workspace.files.start if workspace.files else None
        earlier = [workspace.read_text(start, path) or "" for path in paths]
        result, fetched = [*named, *[THE_REPLY] * subject.reply], tuple(self.run.state.fetched)
        return await in_thread(lambda: _check(texts, result, fetched, earlier))

    async def _changed_documents(self, snapshot: str | None) -> list[str]:
        """Those that the run deleted too, since their links may have moved to another."""
        files = self.workspace.files
        if files is None or snapshot is None:
            return []
        changed = await files.work(lambda: files.changed_by_run(snapshot))
        return [path for path in changed if path.lower().endswith(DOCUMENTS)]


def _check(
    texts: Mapping[str, str], result: Sequence[str], fetched: Sequence[str], earlier: Sequence[str]
) -> Evaluation:
    """No text may link to a page that was not fetched, and those of the `result` need a link."""

    def check(places: Iterable[str]) -> Evaluation:
        return check_sources([texts[place] for place in places], fetched, earlier)

    found, places = check(texts), result
    if found.excerpts:
        places = [place for place in texts if check([place]).excerpts]
    else:
        found = check(result)
    if list(texts) == [THE_REPLY]:
        return found
    return replace(found, evidence=f"{some(places)}: {found.evidence}")
