"""Pipes that only pass output on, in real shells."""

import shlex
import subprocess

import pytest

from iterant.runners.shell import Script

LOUD = "(seq 50000; touch finished; exit {})"


def run(command, cwd, shell="bash"):
    argv = [shell, "-c", Script(command).unmasked()]
    return subprocess.run(argv, cwd=cwd, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("shell", ["bash", "sh"])
@pytest.mark.parametrize("code", [0, 3])
@pytest.mark.parametrize(
    "shape",
    [
        "X 2>&1 | tail -20",
        "X | head -1",
        "X | tee log",
        "X | sed 1q",
        "X | sort | head -n 2 | cat",
        "X | grep 5 | tail -1",
        "X | grep -v 7",
        "X | awk '{print $1}' # é",
        "echo é >&2 && X 2>&1 | tee log | head -1 && true",
        "( X | tail -1) | sed 1q",
        "(eval 'X' | tail -1)",
        "{ X | head -1; }",
        "set -e; X | sed 1q; true",
        "X |\n  # why\n  sed 1q",
        "for i in 1; do X | sed 1q; done",
        "sh -c 'X | sed 1q'",
        'env A=1 sh -ec "X | sed \\"1q\\""',
        "sh <<E | sed 1q\nX\nE",
    ],
)
def test_a_filter_neither_hides_a_failure_nor_cuts_the_run(tmp_path, shape, code, shell):
    done = run(shape.replace("X", LOUD.format(code)), tmp_path, shell)
    assert done.returncode == code, done.stderr
    assert (tmp_path / "finished").exists()
    assert done.stdout.split() == [str(n + 1) for n in range(50000)]


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("grep -c x f | grep -qx 0", 0),
        ("grep -c a f | grep -qx 0", 1),
        ("(echo a; exit 1) | diff - f", 0),
        ("(echo a; exit 1) | grep a", 0),
        ("(echo a; exit 1) | awk '/b/ {exit 1}'", 0),
        ("(seq 3; exit 1) | tail -1 | grep -qx 3", 0),
        ("(seq 3 | tail -1) | diff - <(echo 3)", 0),
        ('test "$( (seq 3; exit 1) | tail -1)" = 3', 0),
        ("last() { sh -c 'seq 3' | tail -1; }; test $(last) = 3", 0),
        ("! (echo a; exit 1) | grep -v b", 1),
        ("false | tail; test ${PIPESTATUS[1]} = 0", 0),
        ("false; echo $? | tee code; grep -q 1 code", 0),
        ("false | tail || true", 0),
        ("yes | head -1", 0),
        ("cat /dev/zero | tr '\\0' a | head -c 3", 0),
        ("while :; do echo a; done | head -1", 0),
        ("cat absent | head -1", 1),
        ("true | tee absent/log", 1),
        ("sh -c 'seq 3' | tail -1 >out && test $(cat out) = 3", 0),
        ("false | tail -1 >out", 1),
        ("sh -c 'echo a >&2' |& tee out && diff out f", 0),
        ("echo 'a | tail' | grep -qx 'a | tail'", 0),
    ],
)
def test_other_pipes_mean_what_they_did(tmp_path, command, code):
    (tmp_path / "f").write_text("a\n")
    assert run(command, tmp_path).returncode == code


@pytest.mark.parametrize(
    "command",
    [
        "$UNSET",
        "${UNSET:-} $EMPTY",
        "# pytest",
        "A=1 B=2",
        "export A=1; B=; $B",
        "cd . && $UNSET | tail",
    ],
)
def test_commands_that_run_nothing(command):
    assert Script(command).runs_nothing({"EMPTY": ""})
    assert Script(f"sh -c {shlex.quote(command)}").runs_nothing({})


@pytest.mark.parametrize(
    "command",
    ["$SET", "$UNSET true", "A=true; $A", "A=$(false)", "[ -f x ]", "(( 1 ))", "cd x", "${A:-ls}"],
)
def test_commands_that_run_something(command):
    assert not Script(command).runs_nothing({"SET": "true"})
