"""Events and outcomes, in words for the calling model and the person who watches it."""

from iterant import events
from iterant.outcome import Outcome

LONGEST_LINE = 300
_NEXT = {
    "needs_input": "an answer",
    "stuck": "guidance as the answer",
    "gave_up": "guidance as the answer",
    "max_iterations": "a higher max_iterations",
    "budget": "a higher token_budget",
    "timeout": "a higher timeout",
}


def progress(event: events.Event) -> str | None:
    """One line, or None for an event that is too small to report."""
    line = _progress(event)
    return line and _one_line(line)[:LONGEST_LINE]


def report(outcome: Outcome) -> str:
    """The verdict comes first and the work's own text last, where it cannot pass for one."""
    lines = [_verdict(outcome)]
    for each in outcome.criteria:
        mark, judged = "PASS" if each.passed else "FAIL", " (judged)" * (each.basis == "judged")
        lines.append(f"[{mark}] {each.text} — {each.evidence}{judged}")
    if outcome.strategy == "check":
        return "\n".join(map(_one_line, lines))
    if outcome.changed_files:
        paths = ", ".join(outcome.changed_files)
        lines.append(f"Changed {paths}; `iterant undo {outcome.run}` takes that back.")
    if outcome.status != "done":
        more = f" and {_NEXT[outcome.status]}" if outcome.status in _NEXT else ""
        lines.append(f'To go on, call resume with run "{outcome.run}"{more}.')
    title = "Result" if outcome.status == "done" else "Best attempt"
    result = f"\n\n{title}:\n{outcome.result}" if outcome.result else ""
    return "\n".join(map(_one_line, lines)) + result


def _verdict(outcome: Outcome) -> str:
    checking = outcome.strategy == "check"
    if outcome.status != "done":
        if checking and outcome.status == "max_iterations":
            return f"Not passed: {outcome.reason}"
        return f"Not done ({outcome.status}): {outcome.reason}"
    word = "Passed" if checking else f"Run {outcome.run} is done"
    if outcome.verified:
        return f"{word}, verified by executed checks."
    why = "a model judged it" if outcome.criteria else "it had no criteria"
    return f"{word}, but not verified: {why}."


def _progress(event: events.Event) -> str | None:
    match event:
        case events.RunStarted() if event.strategy != "check":
            return f"{'Resuming run' if event.resumed else 'Run'} {event.run}: {event.strategy}"
        case events.Notice():
            return event.text
        case events.IterationStarted():
            return f"Iteration {event.iteration} of {event.limit}"
        case events.Working() if event.activity.startswith("check: "):
            return f"Running the {event.activity}"
        case events.ToolCalled():
            return f"Calling {event.name}"
        case events.Evaluated():
            failing = [each.text for each in event.criteria if not each.passed]
            total = len(event.criteria)
            tally = f"{total - len(failing)} of {total} criteria pass"
            return f"{tally}; failing: {'; '.join(failing)}" if failing else tally
        case events.Planned():
            return "Plan: " + "; ".join(f"{task.text} ({task.state})" for task in event.tasks)
        case events.PathProposed():
            return f"Path {event.path}: {event.text}"
    return None


def _one_line(text: str) -> str:
    return " ".join(text.split())
