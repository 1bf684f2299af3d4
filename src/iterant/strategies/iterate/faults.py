"""What kind of failure the best text so far has, which decides the move that can mend it."""

import re

from iterant.checks.criteria import wants_payload
from iterant.checks.fixes.prose import has_code
from iterant.checks.patches import patch_for
from iterant.checks.prospects import only_lacks
from iterant.checks.rules.units import words
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.strategies.iterate.patching import failing_rules
from iterant.strategies.iterate.policy import Fault
from iterant.strategies.iterate.state import State

LONG = 40  # words; a tagline is cheap to write again, and with more tacked on is no longer one
_SLIP = re.compile(r"\b(?:Syntax|Indentation|Tab|Name|UnboundLocal|Import|ModuleNotFound)Error\b")


def is_on_files(site: Workspace, state: State) -> bool:
    ratchet = state.ratchet
    changed = ratchet.best is not None and ratchet.best.snapshot != ratchet.ground
    return bool(ratchet.on_files or site.referee.product or changed)


def read(run: Run, state: State) -> Fault:
    ratchet, best = state.ratchet, state.ratchet.best
    if best is None or best.flaw:
        return "other"
    failures, is_data = ratchet.failures(best), any(map(wants_payload, ratchet.criteria))
    kinds = {criterion.kind for criterion, _ in failures}
    if _SLIP.search("\n".join(f"{found.evidence}\n{found.detail}" for _, found in failures)):
        return "slip"
    if is_data or has_code(best.text):
        return "wrong" if kinds <= {"command", "function"} else "other"
    if kinds != {"rule"}:
        return "other"
    text = state.unfixed
    failing = failing_rules(run, ratchet.criteria, text)
    rest = [rule for rule in failing if not patch_for(rule, text, run.settings.task)]
    is_long = len(words(text)) >= LONG
    if failing and not rest:
        return "local" if is_long or state.setbacks else "other"
    return "lacking" if is_long and all(only_lacks(r, best.text) for r in rest) else "other"
