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


GO = """cpu: AMD EPYC 7B13
BenchmarkSimple/ASCII-2    \t    5000\t       243.8 ns/op\t       0 B/op\t       0 allocs/op
BenchmarkSimple/Long-2     \t    5000\t      7003 ns/op\t     464 B/op\t       3 allocs/op
PASS
ok  \texample.com/distance\t0.392s
"""
PYTEST = """------------------------------ benchmark: 2 tests ------------------------------
Name (time in ns)         Min                Mean                 Median             Outliers
---------------------------------------------------------------------------------------------
test_a               666.5000 (1.0)    1,382.7421 (1.0)         751.1000 (1.0)         15;148
test_big       2,215,164.0005 (>1000.0)  5,206,660.2667 (>1000.0)  4,940,199.0000 (>1000.0)  6;0
---------------------------------------------------------------------------------------------

Legend:
  Outliers: 1 Standard Deviation from Mean; 1.5 IQR (InterQuartile Range) from 1st Quartile.
2 passed in 0.20s
"""
HYPERFINE = """Benchmark 1: sleep 0.01
  Time (mean ± \u03c3):      13.3 ms ±   1.1 ms    [User: 0.9 ms, System: 0.4 ms]
  Range (min … max):    12.2 ms …  14.5 ms    300 runs
"""
CARGO = "test parse ... bench:   1,234.5 ns/iter (+/- 56)\ntest result: ok. finished in 0.31s"
CRITERION = "fib 20   time:   [26.029 µs 26.251 µs 26.505 µs]\nFound 11 outliers among 99"
LOG = "epoch 1 step 100 loss 2.5 lr 0.001\nepoch 2 step 200 loss 1.25 lr 0.0005\ndone in 12 s"
PAIRS = "epoch=2 val_loss=1.5 train_loss=0.5 acc=0.9"


@pytest.mark.parametrize(
    ("output", "name", "task", "value"),
    [
        (GO, None, "Make it faster", 243.8),
        (GO, None, "Speed up long strings", 7003),
        (GO, "ns/op", "", 243.8),
        (GO, "BenchmarkSimple/Long", "", 7003),
        (GO, "BenchmarkSimple/Long B/op", "", 464),
        (PYTEST, None, "Make it faster", 751.1),
        (PYTEST, "test_big mean", "", 5206660.2667),
        (HYPERFINE, None, "Make it faster", 13.3),
        (HYPERFINE, "mean", "", 13.3),
        (CARGO, None, "Make it faster", 1234.5),
        (CRITERION, None, "Make it faster", 26.251),
        (LOG, None, "Lower the loss at the last step", 1.25),
        (LOG, "loss", "", 1.25),
        (LOG, None, "Make each step faster", 12),
        (PAIRS, None, "Lower the validation loss", 1.5),
    ],
)
def test_what_tools_and_logs_print(output, name, task, value):
    assert choose(output, name, task).read(output, strict=True) == value


def test_a_table_may_change_its_unit_and_its_order():
    later = "Name (time in us)   Min   Median\ntest_big  0.1 (1.0)  0.2 (1.0)\ntest_a  0.4  0.5\n"
    assert choose(PYTEST, None, "").read(later, strict=True) == 500
