"""The result and the summary block, for standard output."""

import sys
from collections.abc import Sequence

from iterant.cli.terminal import one_line, printable
from iterant.fronts import verdict
from iterant.outcome import CriterionResult, Outcome, Usage

ANSWERS = {"needs_input": ' --answer "…"', "stuck": ' --answer "…"'}


def print_outcome(outcome: Outcome, *, sought_proof: bool = True) -> None:
    """Runs of 0.1.0 sought no proof, so their having none says nothing."""
    if outcome.strategy == "check":
        print("\n".join(map(_criterion, outcome.criteria)))
        _print_warnings(outcome)
        return
    parts = [printable(outcome.result)]
    # A plain answer is all that `ask` prints, so that it can be piped.
    plain = outcome.strategy == "ask" and not outcome.criteria
    if not plain:
        parts.append(block(outcome, sought_proof=sought_proof))
    print("\n\n".join(filter(None, parts)))
    if plain:
        _print_warnings(outcome)


def _print_warnings(outcome: Outcome) -> None:
    sys.stdout.flush()
    for warning in outcome.warnings:
        print(f"iterant: warning: {one_line(warning.text)}", file=sys.stderr)


def print_next_step(outcome: Outcome, flags: str = "") -> None:
    """`flags` are what the resume needs, in place of the usual ones."""
    sys.stdout.flush()
    print(f"iterant: {one_line(outcome.reason)}", file=sys.stderr)
    command = f"iterant resume {outcome.run} {flags.strip()}" if flags else next_step(outcome)
    print(f"To go on: {command}", file=sys.stderr)


def next_step(outcome: Outcome) -> str:
    limit = f" --max {outcome.max_iterations * 2}" if outcome.status == "max_iterations" else ""
    return f"iterant resume {outcome.run}{ANSWERS.get(outcome.status, limit)}"


def block(outcome: Outcome, *, sought_proof: bool = True) -> str:
    heading = f"═══ {outcome.strategy.upper()} {_ending(outcome)} ═══"
    claim, proposed = outcome.completion, _proposed_criteria(outcome)
    decisions = outcome.decisions or ([] if outcome.strategy != "iterate" else [_usual(outcome)])
    sections = {
        "Proposed Criteria:": _bullets(proposed),
        "Criterion Results:": [] if proposed else [*map(_criterion, outcome.criteria)],
        "Tasks Completed:": _bullets(claim.tasks_completed if claim else []),
        "Remaining Issues:": _bullets(claim.remaining_issues if claim else []),
        "Iteration Log:": [one_line(line) for line in outcome.log],
        "Key Decisions:": _bullets(decisions),
        # Last, where they are still on the screen when the run ends.
        "WARNINGS:": [f"! {one_line(warning.text)}" for warning in outcome.warnings],
    }
    lines = [heading, f"Status: {_status(outcome)}"]
    lines.append(f"Iterations: {outcome.iterations} / {outcome.max_iterations}")
    if metric := outcome.metric:
        lines.append(one_line(f"Metric: {metric.name}, {metric.describe()}."))
    if sought_proof and (proof := verdict.proof_in_words(outcome)):
        lines.append(f"Proof: {proof}.")
    for title, items in sections.items():
        if items:
            lines += ["", title, *(f"  {item}" for item in items)]
    lines += ["═" * 23, _footer(outcome)]
    if outcome.metric and outcome.iterations:
        lines.append(f"For a table of the attempts: `iterant show {outcome.run} --tsv`.")
    if outcome.branch and outcome.commit:
        mark = "" if outcome.status == "done" else ", marked as not done"
        where = f"{outcome.commit[:8]} to the branch {one_line(outcome.branch)}"
        lines.append(f"Committed {where}{mark}. Your checkout is as you left it.")
    if outcome.changed_files:
        paths = one_line(", ".join(outcome.changed_files), 400)
        lines.append(
            f"Changed {paths}; see `iterant diff {outcome.run}` or `iterant undo {outcome.run}`."
        )
    return "\n".join(lines)


def spent(usage: Usage) -> str:
    tokens = f"{'about ' * usage.estimated}{usage.input_tokens + usage.output_tokens:,} tokens"
    cost = f", ${usage.cost:.4f}" if usage.cost else ""
    return f"{usage.calls} call{'s' * (usage.calls != 1)}, {tokens}{cost}"


def _ending(outcome: Outcome) -> str:
    if outcome.status == "needs_input":
        return "PAUSED"
    # The heading of `iterate` is about its loop, and the status under it about the criteria.
    ran_out = outcome.strategy == "iterate" and outcome.status in ("max_iterations", "stuck")
    return "COMPLETE" if outcome.status == "done" or ran_out else "STOPPED"


def _proposed_criteria(outcome: Outcome) -> list[str]:
    """Those that the user has not confirmed. Nothing has been held to them."""
    if outcome.iterations or not outcome.criteria:
        return []
    from iterant.strategies.infer_criteria import WAITING

    return [result.text for result in outcome.criteria if result.evidence == WAITING]


def _bullets(texts: Sequence[str]) -> list[str]:
    return [f"- {one_line(text)}" for text in texts]


def _status(outcome: Outcome) -> str:
    if outcome.status == "max_iterations":
        return "MAX ITERATIONS REACHED"
    says_more = outcome.status in ("needs_input", "gave_up") or _proposed_criteria(outcome)
    if says_more or (not outcome.criteria and outcome.strategy != "iterate"):
        return outcome.status.replace("_", " ").upper()
    if outcome.status == "done":
        return "ALL CRITERIA MET"
    if verdict.has_warning(outcome, "unproven"):
        return "NOT PROVED"
    met = sum(result.passed for result in outcome.criteria)
    if met == len(outcome.criteria):  # as when the worker could not start
        return "NOT FINISHED"
    return f"PARTIAL — {met}/{len(outcome.criteria)} criteria met"


def _criterion(result: CriterionResult) -> str:
    mark, judged = "PASS" if result.passed else "FAIL", " (judged)" * (result.basis == "judged")
    return one_line(f"[{mark}] {result.text} — {result.evidence}{judged}")


def _usual(outcome: Outcome) -> str:
    if outcome.status != "done":
        kept = f"Ended on the {verdict.kept_attempt(outcome)}."
        return kept if outcome.iterations else "No attempt was finished."
    return (
        "The first attempt passed."
        if outcome.iterations == 1
        else "Ended on the attempt that passed."
    )


def _footer(outcome: Outcome) -> str:
    if outcome.verified:
        ending = "verified by executed checks"
    elif outcome.status == "done":
        why = f": {verdict.why_unverified(outcome)}" if outcome.criteria else ""
        ending = f"done, but not verified{why}"
    else:
        ending = f"ended as {outcome.status}"
    if count := len(outcome.warnings):
        ending += f", with {count} warning{'s' * (count != 1)}"
    return f"Run {outcome.run}: {ending}" + (
        f"; {spent(outcome.usage)}." if outcome.usage.calls else "."
    )
