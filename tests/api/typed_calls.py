"""For mypy, which reports an `ignore` that silences nothing. This file is never run."""

from datetime import timedelta
from typing import assert_type

import iterant
from iterant.spec import RunSpec


async def calls(spec: RunSpec) -> None:
    assert_type(iterant.iterate("a", retry="fresh", timeout=timedelta(hours=1)), iterant.Outcome)
    assert_type(spec.max_cost, float | None)
    assert_type(spec.protect, tuple[str, ...])
    iterant.iterate("a", max_cost="much")  # type: ignore[arg-type]
    iterant.iterate("a", retry="harder")  # type: ignore[arg-type]
    iterant.goal("a", max_paths=2)  # type: ignore[call-arg]
    iterant.explore("a", max_paths="two")  # type: ignore[arg-type]
    iterant.ask("a", agent="cat")  # type: ignore[call-arg]
    iterant.resume("last", memory="yes")  # type: ignore[arg-type]
    iterant.batch([], "out.jsonl", seed="one")  # type: ignore[arg-type]
    await iterant.aio.ask("a", sed=1)  # type: ignore[call-arg]
