"""Which paths reached the same answer, and what that is worth. All of it is pure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from iterant.strategies.explore import parsing
from iterant.strategies.explore.tree import Path, Trial

SHORT_ANSWER, SHORT_SENTENCE = 6, 30  # words
_TOKEN = re.compile(r"(?<![\w)])-?\d+(?:,\d{3})*(?:\.\d+)?(?!\w)|\w+|[-+*/^<>=]")
_FILLER = frozenset({"the", "an", "is", "are", "was", "it", "of", "so", "answer", "result", "="})
# Beside one of these, a number is not the whole of what is claimed.
_QUALIFIERS = frozenset({"not", "no", "t", "never", "than", "least", "most", "<", ">"})
_VERDICTS = frozenset({"true", "false", "yes", "no", "proved", "proven"})


@dataclass(frozen=True)
class VoteGroup:
    """The paths that reached one answer."""

    paths: list[Path]

    @property
    def votes(self) -> int:
        """A revision is not independent of its parent, nor a program of its own copy."""
        workings = {path.program or path.id for path in self.paths}
        return min(len({path.root for path in self.paths}), len(workings))

    @property
    def computed(self) -> bool:
        trial = self.paths[0].trial
        return trial is not None and trial.scored_by == "program"


def gist(outcome: str, task: str) -> str | None:
    """An outcome without the question's own words, to compare. None for prose, which cannot be."""
    tokens, asked = _tokens(outcome), set(_tokens(task))
    if number := _concluded_number(outcome, asked):
        return number
    new = [token for token in tokens if token not in asked and token not in _FILLER]
    whole = any(map(_is_number, new)) or _QUALIFIERS & {*new}
    kept = tokens if whole else new or tokens
    kept = [token for token in kept if token not in _FILLER] or kept
    return " ".join(kept) if 0 < len(kept) <= SHORT_ANSWER else None


def words(text: str) -> list[str]:
    """Those that carry its meaning."""
    return [token for token in _tokens(text) if token not in _FILLER]


def groups(paths: Sequence[Path], task: str) -> list[VoteGroup]:
    """The answers that can be compared, the best backed first. Guesses do not outvote programs."""
    answered = [(path, path.trial) for path in paths if path.trial and path.trial.outcome]
    computed = [(path, trial) for path, trial in answered if trial.scored_by == "program"]
    found: list[tuple[str | None, list[Path]]] = []
    for path, trial in computed or answered:
        # A program's lines are all output, where a model's lead up to a conclusion.
        exact = computed and "\n" in trial.outcome
        answer = None if exact else gist(trial.outcome, task)
        answer = answer or (" ".join(trial.outcome.split()) if computed else None)
        alike = [
            (its, members)
            for its, members in found
            if answer and answer == its and _about_the_same(answer, [path, *members], task)
        ]
        joined = [
            each
            for each in found
            if each in alike[:1] or any(other.id in path.same_as for other in each[1])
        ]
        found = [each for each in found if each not in joined]
        members = [*(other for _, others in joined for other in others), path]
        found.append((next(filter(None, (its for its, _ in joined)), answer), members))
    return sorted(
        (VoteGroup(members) for answer, members in found if answer or members[1:]),
        key=lambda group: (
            -group.votes,
            -len(group.paths),
            -max(map(_own_score, group.paths)),
            paths.index(group.paths[0]),
        ),
    )


def weigh(path: Path, among: Sequence[VoteGroup]) -> Trial | None:
    """The path's trial with half of its score from agreement; None if it cannot be compared."""
    own = next((group for group in among if path in group.paths), None)
    if own is None or path.trial is None:
        return None
    rivals = [group for group in among if group is not own]
    support = own.votes / (own.votes + (rivals[0].votes if rivals else 0)) if own.votes > 1 else 0
    score = support if path.trial.score is None else (path.trial.score + support) / 2
    return replace(path.trial, score=round(float(score), 3), scored_by="agreement")


def agreed(among: Sequence[VoteGroup]) -> VoteGroup | None:
    """The answer that several independent paths reached, and more of them than any other."""
    rival = among[1].votes if among[1:] else 0
    return among[0] if among and among[0].votes > max(rival, 1) else None


def backing(among: Sequence[VoteGroup], noun: str) -> str:
    """How well the leading answer is backed, in words."""
    if among[0].votes == 1:
        return f"No two independent {noun}s agreed on the answer"
    others = len(among) - 1
    rest = f", against {others} other answer{'s' * (others != 1)}" if others else ""
    return f"{among[0].votes} independent {noun}s agreed on the answer{rest}"


def leaves_out(text: str, group: VoteGroup, task: str) -> bool:
    """Whether a text plainly lacks the group's answer.

    A full answer need not repeat a verdict, or a label that the paths' own working did without.
    """
    answers = [answer for path in group.paths if (answer := gist(path.outcome, task))]

    def states(text: str) -> bool:
        return any(set(answer.split()) <= set(_tokens(text)) for answer in answers)

    if not answers or states(text):
        return False
    if len(_tokens(text)) <= 2 * SHORT_ANSWER or all(map(_is_number, answers)):
        return True
    is_verdict = not _VERDICTS.isdisjoint(" ".join(answers).split())
    return not is_verdict and all(states(path.working) for path in group.paths)


def whole_answer(path: Path, task: str) -> str:
    """What the user gets of a path, where no synthesis stands. Only a number speaks for itself."""
    is_number = _is_number(gist(path.outcome, task) or "")
    return path.outcome if is_number else f"{path.working}\n\n{path.outcome}".strip()


def _about_the_same(answer: str, paths: Sequence[Path], task: str) -> bool:
    """A gist lacks the question's words, which alone part "Ann wins" from "Bob wins"."""
    if _is_number(answer):
        return True
    asked = set(words(task))
    first, *others = ([t for t in _tokens(path.outcome) if t in asked] for path in paths)
    return all(_within(*sorted([first, other], key=len)) for other in others)


def _within(part: Sequence[str], whole: Sequence[str]) -> bool:
    rest = iter(whole)
    return all(token in rest for token in part)


def _concluded_number(outcome: str, asked: set[str]) -> str | None:
    """The one number that the last sentence adds to the question, or that its sum comes to."""
    lines = outcome.strip().split("\n")
    last = re.sub(r"^\s*(?:\d+[.)]|[-*•])\s+", "", lines[-1]) if lines[1:] else lines[0]
    sentence = re.split(r"(?<=[.!?])\s+", last)[-1]
    working, equals, result = sentence.rpartition("=")
    if equals and len(re.findall(r"\d+", working)) < 2:  # an assignment, as in x = 1, y = 2
        return None if "=" in working else _concluded_number(result, asked)
    tokens = _tokens(result)
    numbers = [token for token in tokens if _is_number(token)]
    if len(tokens) > SHORT_SENTENCE or (_QUALIFIERS - asked) & {*tokens}:
        return None
    if not any(map(str.isalpha, tokens)) and (tokens[1:] or (lines[1:] and not equals)):
        return None  # a list, a fraction or an expression, of which every part counts
    if len(numbers) == 1 and (equals or len(tokens) <= 2):
        return numbers[0]
    new = set(numbers) - asked
    return new.pop() if len(new) == 1 else None


def _own_score(path: Path) -> float:
    return (path.trial and path.trial.score) or 0.0


def _tokens(text: str) -> list[str]:
    tokens = _TOKEN.findall(parsing.plain(text).casefold().replace("−", "-").replace("$", ""))
    return [_number(token) if _is_number(token) else token for token in tokens]


def _is_number(token: str) -> bool:
    return bool(re.fullmatch(r"-?\d[\d,]*(?:\.\d+)?", token))


def _number(token: str) -> str:
    digits = format(Decimal(token.replace(",", "")), "f")
    return digits.rstrip("0").rstrip(".") if "." in digits else digits
