"""The ways of deciding what to keep. Each gets a `World` and says what it ended on."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from iterant.noise import Confirmation, Measure, Measurements

from .world import START, World

Spent = Callable[[World], bool]


def attempts(budget: int) -> Spent:
    return lambda world: world.attempts >= budget


def measurements(budget: int) -> Spent:
    return lambda world: world.measurements >= budget


@dataclass(frozen=True)
class Result:
    time: float
    """The true time of the program that the arm ended on."""
    claimed: bool
    confirmation: Confirmation | None = None

    @property
    def gain(self) -> float:
        return START - self.time


def iterant(world: World, spent: Spent) -> Result:
    """The product's decisions, without its store, prompts and checks."""

    def timer(time: float) -> Measure:
        async def measure() -> float:
            return world.measure(time)

        return measure

    async def run() -> Result:
        known = await Measurements.of_start(timer(START), minimize=True)
        best, kept = START, False
        while not spent(world):
            time = world.attempt(best)
            if (await known.compare(timer(time), timer(best))).kept:
                best, kept = time, True
        if not kept:
            return Result(START, claimed=False)
        final = await known.confirm(timer(best), timer(START))
        return Result(best, final.confirmed, final)

    return asyncio.run(run())


def keep_any_gain(world: World, spent: Spent) -> Result:
    """One measurement an attempt, kept if it is the lowest yet."""
    best, lowest, kept = START, world.measure(START), False
    while not spent(world):
        time = world.attempt(best)
        if (value := world.measure(time)) < lowest:
            best, lowest, kept = time, value, True
    return Result(best, kept)


def gepa(world: World, spent: Spent, *, repeats: int) -> Result:
    """`gepa.optimize`, where an example is one timing and the proposer is the same worker."""
    from gepa import EvaluationBatch, optimize

    class Adapter:
        def evaluate(self, batch, candidate, capture_traces=False):
            scores = [-world.measure(float(candidate["time"].split()[0])) for _ in batch]
            return EvaluationBatch(scores, scores, scores if capture_traces else None)

        def make_reflective_dataset(self, candidate, eval_batch, components_to_update):
            return {"time": [{"score": score} for score in eval_batch.scores]}

        def propose_new_texts(self, candidate, reflective_dataset, components_to_update):
            time = world.attempt(float(candidate["time"].split()[0]))
            # A change that does nothing is still another text.
            return {"time": f"{time} {world.attempts}"}

    class Silent:
        def log(self, message):
            pass

    result = optimize(
        {"time": str(START)},
        trainset=list(range(repeats)),
        adapter=Adapter(),
        reflection_minibatch_size=repeats,
        skip_perfect_score=False,
        stop_callbacks=lambda state: spent(world),
        logger=Silent(),
        seed=world.seed,
    )
    return Result(float(result.best_candidate["time"].split()[0]), result.best_idx != 0)
