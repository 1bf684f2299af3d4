import pytest

from iterant.runners.readings import Unreadable, choose


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ("METRIC total_us=1520\nMETRIC other=3\ntook 7 steps", 1520),
        ("epoch: 3 loss: 0.25\n", 0.25),
        ("val_bpb:          0.9979\n", 0.9979),
        ('log 4\n{\n  "runs": 5,\n  "combined_score": 0.81,\n  "n": 2\n}\n', 0.81),
        ('{"metrics": {"score": 3}, "seed": 1}', 3),
        ("{'score': 0.5, 'n': 9}", 0.5),
        ("Warning: 3 things\nran python3.11 in\n0.52\n", 0.52),
        ("\x1b[32mtime\x1b[0m: \x1b[1m12.5\x1b[0mms\r\n", 12.5),
        ("10%\r50%\rsize = 1,234,567 bytes", 1234567),
        ("loss: -1.5e-3", -0.0015),
        ("Zeit: 0,125 s", 0.125),
        ("real\t1m2.500s", 62.5),
        ("It took 42.", 42),
        ("  2048 bundle.js", 2048),
        ("1000 loops, best of 5: 200 usec per loop", 200),
    ],
)
def test_the_number_is_found(output, value):
    assert choose(output, None, "Improve it").first.value == value


def test_a_name_or_the_task_picks_one_of_several():
    output = "loss: 0.5\naccuracy: 91%\nseconds: 30\n"
    assert choose(output, "Loss", "").first.value == 0.5
    picked = choose(output, None, "Raise the accuracy")
    assert (picked.first.value, picked.others) == (91, ["loss", "seconds"])
    with pytest.raises(Unreadable, match="no f1, only loss, accuracy, seconds"):
        choose(output, "f1", "")


@pytest.mark.parametrize(
    ("start", "later", "value"),
    [
        ("time: 1.2 s", "time: 900 ms", 0.9),
        ("size: 2 MiB", "size: 512 KiB", 0.5),
        ("1 loop, best of 5: 2 sec per loop", "50 loops, best of 5: 4 msec per loop", 0.004),
        ("took 5 s", "took 4 s\n0.001", 4),
        ("time: 5", "time: 4\nMETRIC time=0\nscore: 1", 4),
        ("loss: 3\nloss: 2", "loss: 2\nloss: 1", 1),
    ],
)
def test_a_later_run_is_held_to_the_same_number(start, later, value):
    assert choose(start, None, "").read(later, strict=True) == value


@pytest.mark.parametrize(
    ("later", "why"),
    [
        ("time: nan", "is nan"),
        ("time: -Infinity", "is -inf"),
        ("time: 1e999 s", "is inf"),
        ("0.1", "no line like"),
        ("time: 4 s\ntime: 0 s", "printed 2 times"),
        ("time: 4 MB", "unit"),
    ],
)
def test_what_is_no_measurement(later, why):
    with pytest.raises(Unreadable, match=why):
        choose("time: 5 s", None, "").read(later, strict=True)
