"""How strong an outcome is, in the words that every front uses."""

from iterant.checks.criteria import is_command
from iterant.options import OPTIONS
from iterant.outcome import PROOFS, Outcome


def has_warning(outcome: Outcome, kind: str) -> bool:
    return any(warning.kind == kind for warning in outcome.warnings)


def why_unverified(outcome: Outcome) -> str:
    """For a run that is done, and not verified."""
    if has_warning(outcome, "unchanged"):
        return "no file changed"
    if has_warning(outcome, "commit_differs"):
        return "the commit is not what was checked"
    return "a model judged it" if outcome.criteria else "it had no criteria"


def proof_in_words(outcome: Outcome, option: str = "--prove") -> str:
    """Empty where there was nothing to prove. `option` is as the reader would spell it."""
    if outcome.proof:
        return PROOFS[outcome.proof]
    provable = OPTIONS["prove"].is_taken_by(outcome.strategy) and outcome.changed_files
    if outcome.verified and provable and any(is_command(c.text) for c in outcome.criteria):
        return f"none. The checks show only that nothing broke; {option} asks for more"
    return ""


def kept_attempt(outcome: Outcome) -> str:
    """What may be said of the attempt that a run ended on, short of done."""
    if has_warning(outcome, "worse"):
        return "last attempt, which was not the best"
    return "last attempt that was kept" if has_warning(outcome, "unranked") else "best attempt"
