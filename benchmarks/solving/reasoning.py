"""GSM8K, which gives an arm nothing to check against, and the Game of 24, which does."""

import ast
import csv
import operator
import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

from .tasks import Task, rows

_NUMBER = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?")
_OPERATIONS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def load_gsm8k(folder: Path) -> Iterator[Task]:
    for rank, row in rows(folder / "gsm8k.jsonl"):

        async def grade(text: str, right: str = row["answer"].rpartition("####")[2]) -> bool:
            return number(text) == number(right)

        yield Task(rank, row["question"], grade, answer=number)


def number(text: str) -> str | None:
    """The number on the last line that is labelled as the answer, or else the last number."""
    labelled = re.findall(r"(?im)answer(?::| is)(.*\d.*)", text)
    if labelled:
        found = _NUMBER.findall(labelled[-1].rpartition("=")[2])[:1]
    else:
        found = _NUMBER.findall(text)[-1:]
    return str(Fraction(found[0].replace(",", ""))) if found else None


def load_game24(folder: Path) -> Iterator[Task]:
    with (folder / "game24.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            yield _game(int(row["Rank"]), row["Puzzles"].split())


def _game(rank: int, numbers: list[str]) -> Task:
    def check(text: str) -> tuple[bool, str]:
        """is an expression that uses each number once and equals 24"""
        found = expression(text) or ""
        try:
            value = _value(ast.parse(found, mode="eval").body)
        except (SyntaxError, ValueError, ZeroDivisionError, RecursionError):
            return False, "no expression could be worked out"
        if sorted(re.findall(r"\d+", found)) != sorted(numbers):
            return False, f"{found} does not use exactly {', '.join(numbers)}"
        return value == 24, f"{found} is {value}"

    async def grade(text: str) -> bool:
        return check(text)[0]

    prompt = (
        f"Write an expression that equals 24 from the numbers {', '.join(numbers)}. "
        "Use each once, with + - * / and brackets."
    )
    return Task(rank, prompt, grade, [check], answer=expression)


def expression(text: str) -> str | None:
    """The last run of arithmetic that has four numbers, or else the last of any length."""
    text = re.sub(r"×|\\times|\\cdot", "*", re.sub(r"÷|\\div", "/", text))
    runs = re.findall(r"[(\d][\d ()+*/-]*[+*/-][\d ()+*/-]*[\d)]", text)
    whole = [run for run in runs if len(re.findall(r"\d+", run)) == 4]
    return (whole or runs or [None])[-1]


def _value(node: ast.expr) -> Fraction:
    if isinstance(node, ast.Constant):
        return Fraction(node.value)
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATIONS:
        return _OPERATIONS[type(node.op)](_value(node.left), _value(node.right))
    raise ValueError("not arithmetic")
