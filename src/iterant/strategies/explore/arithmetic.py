"""Doing a reply's sums again, and carrying any slip through to its answer. All of it is pure.

A sum is corrected only where it can be read in one way. Algebra and changes of unit are left alone.
"""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

LONGEST, LONGEST_SUM = 20_000, 200  # characters
LARGEST = 10**30  # a slip that is multiplied by itself again and again grows without end
_NUMBER = r"(?<![\w.,:^])(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d{1,15})?(?![\d^:]|[.,]\d)"
_UNIT = r"(?: (?!of\b|and\b|or\b|is\b)[A-Za-z][A-Za-z-]+){0,3}(?:/[a-z]{2,})?"
_TERM = rf"\({{0,5}}\$?{_NUMBER}%?{_UNIT}\)*"
_SUM = re.compile(rf"{_TERM}(?:(?: ?[-+*/] ?| x |(?<=%) of ){_TERM})+")
# The result may stand on the next line, after the same name again.
_RESULT = re.compile(
    rf"\$? *(?:\n+(?:[A-Za-z][A-Za-z' ]*)?)?= *\$?(?P<value>{_NUMBER})(?P<percent>%?)"
    rf"(?!\w|{_UNIT}\)? ?[-+*/(] ?[$(\w]| x | \d| (?:R|remainder)\b)"
)
_STARTS_HERE = re.compile(r"(?:^[-*\s]*|[=:,]|\b[A-Za-z]{2,})[ $]*$")
_GOES_ON = re.compile(
    r"(?i)(?:\b(?:times|twice|plus|minus|by)|(?:[\d%)]|half|thirds?|quarters?|ths?|root) of)[ $]*$"
)
_OTHER_ARITHMETIC = re.compile(r"(?i)\b(?:mod|modulo|binary|octal|hex\w*|base[ -]\d)|\\pmod")
_SCALED = re.compile(r"(?i)\b(?:thousand|million|billion|squared|cubed|percent)\b")
_CHANGES_OF_UNIT = {7, 12, 16, 24, 60, 100, 1000, 3600}
_OPERATIONS: dict[type, Callable[[Fraction, Fraction], Fraction]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


@dataclass(frozen=True)
class Correction:
    answer: str
    slip: str  # the first sum that was wrong, in words


def corrected(working: str, answer: str, task: str) -> Correction | None:
    """The answer that the working leads to once its sums are right, if that is another."""
    if len(working) > LONGEST or _OTHER_ARITHMETIC.search(task + working):
        return None
    text, given = _plain(working), set(map(_read, re.findall(_NUMBER, task)))
    mended: dict[Fraction, Fraction] = {}
    slip = ""
    for found in _SUM.finditer(text):
        result = _RESULT.match(text, found.end())
        before = text[: found.start()].rpartition("\n")[2][-40:]
        if not result or not _STARTS_HERE.search(before) or _GOES_ON.search(before):
            continue
        said, as_written = _read(result["value"]), _value(found[0], {})
        # A number that the task gives as well may be that one, and not an earlier result.
        right = _value(found[0], {old: new for old, new in mended.items() if old not in given})
        if as_written is None or right is None or (result["percent"] and right == as_written):
            continue
        if _agrees(as_written, result["value"]):
            right = right * said / as_written if as_written and right != as_written else said
        else:
            slip = slip or f"{found[0]} is {_written(as_written)}, not {result['value']}"
        if max(abs(right.numerator), right.denominator) > LARGEST:
            return None
        mended.pop(said, None)
        if right != said:
            mended[said] = right
    last = list(re.finditer(_NUMBER, answer))[-1:]
    if not last or (new := mended.get(_read(last[0][0]))) is None or new < 0:
        return None
    return Correction(answer[: last[0].start()] + _written(new) + answer[last[0].end() :], slip)


def _plain(text: str) -> str:
    text = re.sub(r"\\d?frac\{([\d.]+)\}\{([\d.]+)\}", r"(\1/\2)", text)
    text = re.sub(r"×|\\times|\\cdot", "*", re.sub(r"÷|\\div", "/", text))
    text = re.sub("−| – ", "-", text)
    return re.sub(r"\\boxed\{|\\text\{|\}|\\(?=[$%])|\\[][()]|\*\*(?!\d)", "", text)


def _value(written: str, mended: dict[Fraction, Fraction]) -> Fraction | None:
    terms = re.findall(rf"({_NUMBER})(%?)({_UNIT})", written)
    units = {unit.split()[0].rstrip("s") for _, _, unit in terms if unit.strip()}
    adds = re.search(r"[-+] ?[$(\d]", written)
    # 2 hours + 30 minutes is not 32, and 80 + 5% is not 80.05.
    if (
        len(written) > LONGEST_SUM
        or _SCALED.search(written)
        or re.search(r"[-+] ?[\d.]+%(?! of| ?[*x])", written)
    ):
        return None
    if adds and len(units) > 1:
        return None
    values = [mended.get(_read(n), _read(n)) / (100 if percent else 1) for n, percent, _ in terms]
    names = iter(range(len(values)))
    source = re.sub(rf"\$?{_NUMBER}%?{_UNIT}", lambda _: f"n{next(names)}", written)
    try:
        return _worked_out(ast.parse(re.sub(" of | x ", "*", source), mode="eval").body, values)
    except (SyntaxError, ValueError, ZeroDivisionError, RecursionError):
        return None


def _worked_out(node: ast.expr, values: list[Fraction]) -> Fraction:
    if isinstance(node, ast.Name) and node.id[1:].isdecimal():
        return values[int(node.id[1:])]
    if isinstance(node, ast.BinOp) and (operation := _OPERATIONS.get(type(node.op))):
        return operation(_worked_out(node.left, values), _worked_out(node.right, values))
    raise ValueError("not a sum")


def _agrees(value: Fraction, written: str) -> bool:
    """Rounded either way, or in another unit."""
    said, places = _read(written), len(written.partition(".")[2])
    if abs(value - said) < Fraction(1, 10**places):
        return True
    return bool(value and said) and max(value / said, said / value) in _CHANGES_OF_UNIT


def _read(number: str) -> Fraction:
    return Fraction(number.replace(",", ""))


def _written(value: Fraction) -> str:
    return str(value) if value.denominator == 1 else f"{float(value):.4f}".rstrip("0").rstrip(".")
