"""What is measured and what is kept, on scripted and seeded metrics."""

import random
from itertools import chain, combinations, count, cycle, repeat

import pytest
from pydantic import TypeAdapter

from iterant import noise
from iterant.noise import Measurements, RelativeGain

WOBBLE = [100, 101, 99, 100.5, 99.5, 100.2]
NOISES = {
    "normal": lambda rng: rng.gauss(0, 1),
    "skewed": lambda rng: rng.lognormvariate(0, 1) - 1,
    "outliers": lambda rng: rng.gauss(0, 1) + 50 * (rng.random() < 0.05),
    "integer": lambda rng: round(rng.gauss(0, 1)),
}


class Side:
    """A metric that gives `values` in turn, and notes each call in `log`."""

    def __init__(self, values, name="x", log=None):
        self.values, self.name, self.log = iter(values), name, [] if log is None else log

    async def __call__(self):
        self.log.append(self.name)
        return next(self.values)


def around(level, name="x", log=None):
    return Side((level - 100 + value for value in cycle(WOBBLE)), name, log)


def noisy(level, kind, rng):
    return Side(level + NOISES[kind](rng) for _ in count())


async def start(side, minimize=True):
    return await Measurements.of_start(side, minimize=minimize)


@pytest.mark.parametrize("minimize", [True, False])
async def test_a_constant_metric_is_measured_once_an_attempt(minimize):
    sign = 1 if minimize else -1
    known = await start(Side(repeat(9 * sign)), minimize)
    results = [await known.compare(Side([value * sign]), Side([])) for value in (2, 50, 2, 0, -1)]
    assert [result.verdict for result in results] == ["better", "worse", "same", "better", "better"]
    assert [result.gain for result in results] == [7, -48, 0, 2, 1]
    assert (known.best, known.band) == (-sign, 0)
    final = await known.confirm(Side([-sign] * 2), Side([9 * sign] * 2))
    assert (final.low, final.gain, final.high, final.confirmed) == (10, 10, 10, True)
    assert final.relative is None


async def test_a_gain_is_also_a_share_of_the_start():
    known = await start(Side(repeat(8)))
    await known.compare(Side([2]), Side([]))
    final = await known.confirm(Side(repeat(2)), Side(repeat(8)))
    assert final.relative == RelativeGain(0.75, 0.75, 0.75)


async def test_a_clear_loser_costs_one_pair():
    known = await start(around(100))
    result = await known.compare(Side([120]), Side([100]))
    assert (result.verdict, result.value, result.measurements) == ("worse", 120, 2)
    assert known.best == pytest.approx(100, abs=0.5)


async def test_a_clear_winner_costs_five_pairs_in_turns():
    known, log = await start(around(100)), []
    result = await known.compare(around(80, "A", log), around(100, "B", log))
    assert result.kept
    assert "".join(log) == "ABBAABBAAB"
    assert result.measurements == len(log)
    assert known.best == pytest.approx(80, abs=0.5)
    assert 1 < known.band < 5


async def test_an_answer_that_never_clears_stops_at_the_cap():
    known = await start(around(100))
    result = await known.compare(Side(cycle([90, 90, 110, 90, 110])), around(100))
    assert (result.verdict, result.measurements) == ("unclear", 48)


async def test_one_outlier_does_not_hide_a_gain():
    known = await start(around(100))
    assert (await known.compare(Side(chain([80, 5000], repeat(80))), around(100))).kept


async def test_a_slow_first_run_is_neither_the_start_nor_a_loss():
    known = await start(Side([900, *WOBBLE]))
    assert known.start == 100
    assert known.band < 5
    result = await known.compare(Side(chain([880], repeat(80))), around(100))
    assert (result.verdict, result.value, result.measurements) == ("better", 80, 11)
    assert await known.reaches(81, Side([880] + [80] * 6))


@pytest.mark.parametrize("step", [-0.5, 0.5])
async def test_drift_is_no_gain_and_hides_none(step):
    clock = count(1000, step)
    known = await start(Side(clock))
    for _ in range(10):
        assert not (await known.compare(Side(clock), Side(clock))).kept
    assert not (await known.confirm(Side(clock), Side(clock))).confirmed
    result = await known.compare(Side(now - 5 for now in clock), Side(clock))
    assert result.kept
    assert result.gain == pytest.approx(5, abs=abs(step))


@pytest.mark.parametrize("ask", ["confirm", "reaches"])
async def test_a_coarse_timer_that_looked_constant_is_found_out(ask):
    known = await start(Side(repeat(10)))
    assert (await known.compare(Side([9]), Side([]))).kept
    ticks = Side(cycle([10, 10, 10, 10, 9]))
    if ask == "confirm":
        assert not (await known.confirm(ticks, ticks)).confirmed
    else:
        assert not await known.reaches(9, ticks)
    assert (known.varies, known.best) == (True, 10)
    assert not (await known.compare(Side(chain([9], repeat(10))), ticks)).kept


async def test_a_tie_on_a_metric_that_has_settled_is_dropped_at_once():
    known = await start(Side([11, 10, 10, 10, 10, 10]), minimize=False)
    result = await known.compare(Side([10]), Side([10]))
    assert (result.kept, result.measurements) == (False, 2)


async def test_a_result_that_is_worse_than_the_start_is_not_confirmed():
    final = await (await start(around(100))).confirm(around(110), around(100))
    assert not final.confirmed
    assert final.low < -10 < final.high < 0


async def test_a_failed_measurement_changes_nothing():
    known = await start(around(100))
    with pytest.raises(ZeroDivisionError):
        await known.compare(Side(80 / n for n in (1, 1, 0)), around(100))
    assert known == await start(around(100))


async def test_a_target_is_reached_only_by_fresh_measurements():
    known = await start(around(100))
    assert not await known.reaches(90, Side([]))
    assert await known.reaches(102, Side(WOBBLE))
    assert not await known.reaches(102, Side([103] * 5))
    assert await (await start(Side(repeat(0)), minimize=False)).reaches(0, Side([0, 0]))


async def test_a_stored_state_goes_on_as_the_original_does():
    known = await start(noisy(0, "normal", random.Random(1)))
    stored = TypeAdapter(Measurements)
    copy = stored.validate_json(stored.dump_json(known))
    results = []
    for state in (known, copy):
        rng = random.Random(2)
        results.append(await state.compare(noisy(-1, "normal", rng), noisy(0, "normal", rng)))
    assert results[0] == results[1]
    assert known == copy


@pytest.mark.parametrize("kind", NOISES)
async def test_noise_is_seldom_kept_and_a_gain_mostly_is(kind):
    rng = random.Random(kind)

    async def kept(gain, runs):
        total = 0
        for _ in range(runs):
            known = await start(noisy(0, kind, rng))
            total += (await known.compare(noisy(-gain, kind, rng), noisy(0, kind, rng))).kept
        return total / runs

    assert await kept(0, 1500) <= 0.025
    assert await kept(3, 300) >= 0.85


@pytest.mark.parametrize("kind", NOISES)
@pytest.mark.parametrize("gain", [0, 1])
async def test_the_interval_covers_the_gain(kind, gain):
    rng, finals = random.Random(f"{kind} {gain}"), []
    for _ in range(300):
        known = await start(noisy(0, kind, rng))
        finals.append(await known.confirm(noisy(-gain, kind, rng), noisy(0, kind, rng)))
    assert sum(final.low <= gain <= final.high for final in finals) >= 0.93 * 300
    assert gain or sum(final.confirmed for final in finals) <= 0.04 * 300


async def test_a_median_just_short_of_the_target_seldom_reaches_it():
    rng, reached = random.Random(0), 0
    for _ in range(1000):
        lucky = await start(noisy(-5, "skewed", rng))
        reached += await lucky.reaches(-0.001, noisy(0, "skewed", rng))
    assert reached <= 50


@pytest.mark.parametrize("level", [0.001, 0.004, 0.05])
@pytest.mark.parametrize("n", [5, 6, 8])
def test_the_critical_values_are_those_of_counting_every_order(n, level):
    us = sorted(sum(ranks) - sum(range(n)) for ranks in combinations(range(2 * n), n))
    assert noise._critical_u(n, level) == us[int(level * len(us))] - 1


def test_the_critical_values_are_those_of_the_published_table():
    assert [noise._critical_u(n, 0.025) for n in (5, 10, 15, 20)] == [2, 23, 64, 127]
