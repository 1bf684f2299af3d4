"""What kind of failure the best text so far has, which decides the move that can mend it."""

import re

from iterant.checks.prospects import only_lacks
from iterant.checks.reading import wants_payload
from iterant.checks.rules.units import words
from iterant.engine.site import Site
from iterant.strategies.iterate.policy import Fault
from iterant.strategies.iterate.state import State

EXTENSIBLE = 40  # words; a tagline or a title with more tacked on is no longer one
_SLIP = re.compile(r"\b(?:Syntax|Indentation|Tab|Name|UnboundLocal|Import|ModuleNotFound)Error\b")


def is_on_files(site: Site, state: State) -> bool:
    ratchet = state.ratchet
    changed = ratchet.best is not None and ratchet.best.snapshot != ratchet.ground
    return bool(ratchet.on_files or site.referee.product or changed)


def read(state: State) -> Fault:
    ratchet, best = state.ratchet, state.ratchet.best
    if best is None or best.flaw:
        return "other"
    failures, is_code = ratchet.failures(best), any(map(wants_payload, ratchet.criteria))
    said = "\n".join(f"{found.evidence}\n{found.detail}" for _, found in failures)
    if _SLIP.search(said):
        return "slip"
    if is_code:
        return "wrong" if all(c.kind in ("command", "function") for c, _ in failures) else "other"
    lacking = all(c.kind == "rule" and only_lacks(c.spec, best.text) for c, _ in failures)
    return "lacking" if lacking and len(words(state.unfixed)) >= EXTENSIBLE else "other"
