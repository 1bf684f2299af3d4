"""One round of a search: growing the tree, trying its new paths, and reading an answer off it."""

import zlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

from iterant import events
from iterant.checks.criteria import reply_schema
from iterant.engine.compute import run_python
from iterant.engine.state import Stop
from iterant.models.base import Reply
from iterant.strategies.explore import comparing, parsing, prompts, voting
from iterant.strategies.explore.steps import Steps
from iterant.strategies.explore.tree import Path, State, Trial, ranked
from iterant.strategies.explore.voting import VoteGroup
from iterant.strategies.ratchet import Ratchet
from iterant.workers.base import CUT_OFF
from iterant.workers.feedback import what_failed

# A program that ran is evidence and no more: alone, agreement halves this.
PROGRAM_SCORE = 0.8


class Search:
    """Paths are scored by the checks, by a program, or by the model and their agreement."""

    def __init__(self, ratchet: Ratchet, state: State, steps: Steps) -> None:
        self.run, self.board, self.ratchet = ratchet.run, ratchet.board, ratchet
        self.state, self.tree, self.steps = state, state.tree, steps
        self.width = self.run.settings.max_paths
        self.threshold = self.run.settings.keep_threshold

    async def round(self) -> list[str]:
        """Returns the paths that it tried."""
        tried = [] if self.tree.paths else await self.begin()
        if not self.board.finished:
            await self.grow()
            tried += await self.simulate()
        return tried

    async def begin(self) -> list[str]:
        """If the plain answer passes the checks, no search is needed."""
        self.add_direct_path()
        return await self.simulate() if self.board.criteria else []

    async def after_last_round(self) -> None:
        """The limit has come before an answer."""

    # Growing the tree

    async def grow(self) -> None:
        """Leave at most `max_paths` live paths, with those that are new still untried."""
        if self.run.state.iterations:
            weak = [p for p in self.tree.live if p.is_weak(self.threshold) and not p.reflected]
            weak = self.worth_revising(ranked(weak, self.threshold))
            await self.revise(weak)
            chosen = await self.select(weak)
            for path in self.tree.live:
                if path not in chosen:
                    self.drop(path, "not selected")
        if (room := self.width - len(self.tree.live)) > 0:
            await self.add_roots(room)
        if not self.tree.paths:
            self.add_direct_path()

    async def add_roots(self, room: int) -> None:
        texts, self.state.upcoming = self.state.upcoming, None
        if texts is None:
            texts = await self._hypothesise(room, again=self.run.state.iterations > 0)
        self.propose(texts, None, room)

    async def _hypothesise(self, count: int, *, again: bool) -> list[str]:
        roots = [path.text for path in self.tree.paths if path.parent is None]
        return await self._comparing_steps().hypothesise(count, roots if again else ())

    def add_direct_path(self) -> None:
        """The path that takes no call to think of. Each further try of it is a path of its own."""
        number = 1 + max((path.direct for path in self.tree.paths), default=0)
        text = prompts.direct(number, by_program=self.run.settings.compute)
        self._add(text, None).direct = number

    def worth_revising(self, weak: Sequence[Path]) -> list[Path]:
        """Drops the paths whose two calls are better spent on a new one."""
        worth: list[Path] = []
        for path in weak:
            if reason := self.why_not_revise(path, worth):
                self.drop(path, reason)
            else:
                worth.append(path)
        return worth

    def why_not_revise(self, path: Path, chosen: Sequence[Path]) -> str:
        trial, before = path.trial, self.tree.parent_trial(path)
        assert trial is not None
        doubted = trial.score is not None and trial.score < self.threshold
        if path.weighed and not doubted and not parsing.reports_errors(trial.errors):
            return "too few paths agree, and it has no fault to reflect on"
        if before and (before.outcome, before.errors) == (trial.outcome, trial.errors):
            return "it failed as its parent did"
        twins = (
            p for p in chosen if path.checked_answer and p.checked_answer == path.checked_answer
        )
        return next((f"the same answer as path {twin.id}" for twin in twins), "")

    async def revise(self, weak: Sequence[Path]) -> None:
        async def revisions(path: Path) -> list[str]:
            with self.run.journal.branch(f"revising {path.id}"):
                assert path.trial is not None
                advice = await self.steps.reflect(self.trouble(path.text, path.trial))
                self.run.emit(events.PathReflected(path=path.id, feedback=advice))
                return await self.steps.revise(path.text, advice)

        answers = await self.run.together([partial(revisions, path) for path in weak])
        for path, texts in zip(weak, answers, strict=True):
            path.reflected = True
            self.replace(path, texts)

    def trouble(self, path: str, trial: Trial) -> str:
        """What a reflection is shown."""
        faulty = parsing.reports_errors(trial.errors)
        errors = trial.errors if faulty else f"It scored only {trial.score}."
        return prompts.attempt(path, trial.outcome, errors)

    def replace(self, path: Path, revisions: Sequence[str]) -> None:
        if self.propose(revisions, path.id, prompts.REVISIONS):
            path.live = False
        else:
            self.drop(path, "its revisions were nothing new")

    async def select(self, revised: Sequence[Path]) -> list[Path]:
        """Kept paths, then each weak path's first revision, best parent first, then the seconds."""
        place = {path.id: index for index, path in enumerate(revised)}

        def rank(path: Path) -> tuple[int, int]:
            if path.parent not in place or path.trial:
                return 0, 0
            return int(path.id.rpartition(".")[2]), place[path.parent]

        return sorted(self.tree.live, key=rank)[: self.width]

    def propose(self, texts: Sequence[str], parent: str | None, most: int) -> list[Path]:
        added: list[Path] = []
        for text in texts:
            if len(added) < most and self.tree.find(text) is None:
                added.append(self._add(text, parent))
        return added

    def _add(self, text: str, parent: str | None) -> Path:
        path = self.tree.add(text, parent)
        self.run.emit(events.PathProposed(path=path.id, parent=parent, text=text))
        return path

    def drop(self, path: Path, reason: str) -> None:
        path.live = False
        self.run.emit(events.PathDropped(path=path.id, reason=reason))

    # Trying paths

    async def simulate(self) -> list[str]:
        """Try the untried paths, until an answer is found. Returns those that were tried."""
        paths = self.tree.untried
        for group in [[path] for path in paths] if self.takes_turns() else [paths]:
            if not self.is_answered():
                await self._try(group)
        for path in self.tree.untried:
            self.drop(path, "not needed")
        await self._compare_and_weigh()
        return [path.id for path in paths if path.trial]

    async def _compare_and_weigh(self) -> None:
        """No path is marked down for its wording, if the call that comes next can compare it."""
        if self.to_compare() and not self.is_answered():
            if self.run.state.iterations + 1 < self.run.settings.max_iterations:
                await self._hypothesise_early()
            elif not voting.agreed(self.votes()):
                return  # the synthesis compares them
        self._weigh()

    async def _hypothesise_early(self) -> None:
        """Only if the next round would open with this call, so that calls keep their order."""
        groups = self.votes()
        live = [replace(path, weighed=voting.weigh(path, groups)) for path in self.tree.live]
        weak = [path for path in live if path.is_weak(self.threshold)]
        if weak and all(self.why_not_revise(path, ()) for path in weak):
            room = self.width - len(live) + len(weak)
            self.state.upcoming = await self._hypothesise(room, again=True)

    def to_compare(self) -> list[list[Path]]:
        """Checks and programs need no opinion on what was meant."""
        if self.board.criteria or self.run.settings.compute:
            return []
        return comparing.to_compare(self.tree.paths, self.run.settings.task)

    def _comparing_steps(self) -> Steps:
        answers = self.to_compare()
        return comparing.ComparingSteps(self.steps, answers) if answers else self.steps

    def takes_turns(self) -> bool:
        """A budget would cut every reply short at once. Turns save the calls after the answer."""
        return bool(self.run.settings.token_budget or self.run.settings.max_cost)

    async def imagine(self, path: Path) -> parsing.Simulation:
        return await self.steps.simulate(path.text)

    async def _try(self, paths: list[Path]) -> None:
        async def imagined(path: Path) -> None:
            with self._under(path, "simulating"):
                found = await self.imagine(path)
                self._record(path, Trial(found.outcome, found.score, found.errors, "model"))

        if not self.board.criteria and not self.run.settings.compute:
            await self.run.together([partial(imagined, path) for path in paths])
            return
        replies = await self.run.together([partial(self._answer, path) for path in paths])
        # Programs and checks share a folder, and may need a person's consent, so they take turns.
        for path, reply in zip(paths, replies, strict=True):
            if not self.board.finished:
                with self._under(path, "checking"):
                    self._record(path, await self._test(path, reply))

    def _under(self, path: Path, step: str) -> AbstractContextManager[None]:
        """Journal by path, so that a resume with other settings pairs a check with its answer."""
        by_program = " by program" * self.run.settings.compute
        return self.run.journal.branch(f"{step} {path.id}{by_program}")

    async def _answer(self, path: Path) -> Reply:
        failed = self.tree.parent_trial(path)
        setback = failed.errors if failed and failed.scored_by != "model" else ""
        approach = "" if path.direct else path.text
        with self._under(path, "drafting"):
            if self.run.settings.compute:
                prompt = prompts.program(approach, setback)
                return await self.steps.ask("program", prompt, direct=path.direct, looks_up=True)
            schema = reply_schema(self.board.criteria)
            prompt = prompts.carry_out(
                approach, setback, bare=schema is not None, note=self.steps.final_answer_note
            )
            return await self.steps.ask("answer", prompt, schema, direct=path.direct, looks_up=True)

    async def _test(self, path: Path, reply: Reply) -> Trial:
        text, checked = reply.message.text, bool(self.board.criteria)
        program = parsing.read_program(text) if self.run.settings.compute else None
        if program is not None:
            path.program = zlib.crc32("".join(program.split()).encode(errors="replace"))
            ran = await run_python(self.run, self.ratchet.workspace, program)
            if ran.failure:
                return Trial("", 0.0, ran.failure, "program")
            if checked:
                return await self._check(ran.output)
            return Trial(ran.output, PROGRAM_SCORE, "", "program")
        if checked:
            return await self._check(parsing.read_answer(text), CUT_OFF if reply.cut_off else "")
        guess = parsing.read_simulation(text).outcome
        return Trial(guess, 0.0, "It gave no Python program to run.", "model")

    async def _check(self, answer: str, flaw: str = "") -> Trial:
        attempt = await self.ratchet.evaluate(answer, flaw)
        if self.board.better(attempt, self.board.best):
            self.state.stalled = 0
        await self.ratchet.keep(attempt)
        errors = what_failed(attempt, self.board.failures(attempt))
        return Trial(attempt.text, attempt.share_passed, errors, "checks")

    def _weigh(self) -> None:
        if self.board.criteria or len({path.root for path in self.tree.paths}) < 2:
            return
        groups = self.votes()
        for path in self.tree.paths:
            before, path.weighed = path.verdict, voting.weigh(path, groups)
            if path.verdict != before:
                self._report(path)
        self._publish()

    def _record(self, path: Path, trial: Trial) -> None:
        path.trial = trial
        self._report(path)
        if not self.board.criteria:
            self._publish()

    def _report(self, path: Path) -> None:
        if verdict := path.verdict:
            self.run.emit(events.PathScored(path=path.id, **vars(verdict)))

    # The answer

    def votes(self) -> list[VoteGroup]:
        return voting.groups(self.tree.paths, self.run.settings.task)

    def is_answered(self) -> bool:
        """Whether an answer has passed the checks or, with none, has enough behind it."""
        if self.board.criteria:
            return self.board.finished
        groups = self.votes()
        winner = voting.agreed(groups)
        weighed = [voting.weigh(path, groups) for path in winner.paths] if winner else []
        return any(trial and (trial.score or 0) >= self.threshold for trial in weighed)

    def is_settled(self) -> bool:
        """Whether another round could add nothing that is wanted."""
        if self.is_answered():
            return True
        if self.board.criteria or not self.tree.live or self.tree.untried:
            return False
        return not any(path.is_weak(self.threshold) for path in self.tree.live)

    def _publish(self) -> None:
        """Without checks: have the run end on its best answer, should a limit end it now."""
        best = self._best()
        self.run.state.result = voting.whole_answer(best, self.run.settings.task) if best else ""

    def _best(self) -> Path | None:
        paths, groups = self.tree.paths, self.votes()
        if groups and (groups[0].computed or groups[0].votes > 1):
            paths = groups[0].paths
        return next((path for path in ranked(paths, self.threshold) if path.outcome), None)

    async def conclude(self) -> None:
        """For a search without checks."""
        groups, decisions = self.votes(), self.run.state.decisions
        if groups and groups[0].computed:
            backing = voting.backing(groups, "program")
            decisions.append(f"{backing}; a program is evidence, not proof.")
            return
        await self.synthesise(groups)
        if self.run.settings.compute:
            decisions.append("No program ran to an answer, so this is the model's own.")
        if groups := self.votes():
            decisions.append(f"{voting.backing(groups, 'path')}; nothing checked it.")

    async def synthesise(self, groups: Sequence[VoteGroup]) -> None:
        state, agreed = self.run.state, voting.agreed(groups)
        tried = [path for path in self.tree.paths if path.trial]
        best = ranked(tried, self.threshold)[: self.width]
        leader = self._best() if agreed else None
        text = await self.write_up(best, leader.outcome if leader else "", needed=not state.result)
        self._weigh()  # it may have found more that agree
        if not text:
            state.decisions.append("The synthesis was empty, so the best outcome stands.")
        elif agreed and voting.leaves_out(text, agreed, self.run.settings.task):
            state.decisions.append("The synthesis left out the agreed answer, so it was set aside.")
        else:
            state.result = text

    async def write_up(self, best: Sequence[Path], agreed: str, *, needed: bool) -> str:
        texts = [path.text for path in best]
        memory = [path.text for path in self.tree.paths if path.trial]
        steps = self._comparing_steps()
        while not (text := await steps.synthesise(texts, memory, agreed)) and needed:
            self.run.stop_once(Stop("stuck", "The model gave no answer", "try another --model"))
        return text
