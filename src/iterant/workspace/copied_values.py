"""Finding new source that gives a test's expected value for the test's input."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from iterant.runners import Failure
from iterant.workspace.source import Source

_Value = str | float
_NUMBER = r"(?<![\w.])-?\d[\d_]*(?:\.\d+)?(?=[uUlLfn]{0,3}(?:8|16|32|64)?(?!\w))"
_FLAG = "\0"  # starts the value of true, false and null, so that no string equals one
_WORD = r"\b(?:[Tt]rue|[Ff]alse|None|null|NULL|nil)\b"
_IN_TEXT = re.compile(rf""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`|{_NUMBER}|{_WORD}""")
_IN_BARE = re.compile(rf'"+|{_NUMBER}|{_WORD}')
# What may stand around values without computing anything: types, constructors and field names.
_WRAPPING = re.compile(
    r"\b[A-Z]\w*(?:::\w+)?(?= *[({])|\w+ *[:=](?!=)|vec!|\b(?:new|strdup|return)\b|\[\d*\]\w+"
    r"|map\[\w+\]\w+|\.(?:to_string|to_owned|to_vec|into)\(\)|\b[uUlLfni]{1,3}\d*\b|[][(){},&\s]"
)
_LITERAL = rf'(?:"+|{_NUMBER}\w*|{_WORD})'
_GROUP = r"(?:[\w:!&]|\[\d*\])*[\[({](?:[^][(){}]|[\[({][^][(){}]*[\])}])*[\])}]"
_KEY = rf"(?:{_LITERAL}|{_GROUP})"
_COMPARED = re.compile(
    rf"(?:===?|\bis\b|\bin\b|\bcase\b) *{_KEY}|{_KEY}(?= *==)"
    rf"|(?i:\w*cmp|equals?|eq|deepequal|deepstrictequal|matches!|starts_?with|hasprefix|contains"
    rf"|includes) *{_GROUP}"
)
_ENTRY = re.compile(
    rf"(?m)(?:^|(?<=[\[{{,]))[ \t]*"
    rf"(?:(?P<key>{_KEY}(?: *\| *{_KEY})*|(?P<name>\w+)) *(?:=>|:(?![:=]))"
    rf"|[\[({{] *(?P<first>{_LITERAL}) *,)"
)
_GIVES = re.compile(r"\breturn\b|\?(?![.?])|\{(?!\s*return\b)|[\w\]] *=(?![=>])")
_FUNCTION = re.compile(
    r"(?m)^[\w \t*&:<>]*?(?:\([^()]*\) *)?\b(?P<name>\w+)(?: *= *(?:async +)?(?:function *)?)?"
    r"\((?P<parameters>[^()]*)\)[^{;\n=]*?(?:=> *\{?|\{|:(?![ \w\[\]<>|]*\{)|\n\{)"
    r'\s*(?:"+\s+(?=return))?(?:return\b)?'
)
_CHOOSES = re.compile(r".*\bif\b")
_MOST_TRIED = 20  # of a table's entries, to learn how the table is used
_NOT_FUNCTIONS = {"if", "elif", "for", "while", "switch", "catch", "except", "match", "with"}


@dataclass(frozen=True)
class _Answer:
    """Code that gives fixed values, where its input has certain others."""

    at: int
    given: frozenset[_Value]
    gives: frozenset[_Value]


class Tests:
    """What the tests mention together. Their files are read only if that is asked."""

    def __init__(self, failures: Sequence[Failure], texts: Callable[[], list[str]]) -> None:
        self._texts = texts
        self.failures = [f"{f.input} {f.line} {f.expected}" for f in failures]

    @cached_property
    def lines(self) -> list[tuple[str, frozenset[_Value]]]:
        lines = [*self.failures, *(line for text in self._texts() for line in text.splitlines())]
        return [(line, _values(line)) for line in lines]

    @cached_property
    def _mentioned(self) -> frozenset[_Value]:
        return frozenset().union(*(values for _, values in self.lines))

    def expect(self, answer: _Answer) -> bool:
        both = answer.given | answer.gives
        # Small numbers stand near each other by chance, so they must share a line.
        reach = 4 if any(map(_is_rare, both)) else 1
        wanted = {value for value in both if not _is_flag(value)}
        for at, (_, values) in enumerate(self.lines if wanted <= self._mentioned else []):
            if values & wanted:
                near = self.lines[at : at + (1 if at < len(self.failures) else reach)]
                if wanted <= frozenset().union(*(values for _, values in near)):
                    return True
        return False

    def expect_of(self, function: str, gives: frozenset[_Value]) -> bool:
        calls = re.compile(rf"\b{function}\(")
        if any(gives <= _values(text) for text in self.failures if calls.search(text)):
            return True
        wanted = {value for value in gives if not _is_flag(value)}
        lines = self.lines
        return bool(wanted) and any(
            wanted <= frozenset().union(*(values for _, values in lines[max(at - 1, 0) : at + 3]))
            for at, (line, _) in enumerate(lines)
            if calls.search(line)
        )


def has_values(text: str) -> bool:
    return bool(_IN_TEXT.search(text))


def copied_values(source: Source, is_new: Callable[[int], bool], tests: Tests) -> list[int]:
    """The places that answer a test. `is_new` says whether the work wrote the line at a place."""
    found = []
    for answers in (list(_branches(source)), *_tables(source, is_new)):
        suspects = [each for each in answers if is_new(each.at) and _is_particular(each)]
        tested = [each for each in suspects if tests.expect(each)]
        # A real table or switch also has entries that are old, or that no test asks for.
        others = (a for a in answers if a not in tested and _is_beside(source, a, tested))
        if tested and all(is_new(each.at) and tests.expect(each) for each in others):
            found += [each.at for each in tested]
    for function in _FUNCTION.finditer(source.bare):
        takes_input = re.sub(
            r"&?(?:mut )?\b(?:self|cls|void)\b", "", function["parameters"]
        ).strip()
        if takes_input and function["name"] not in _NOT_FUNCTIONS and is_new(function.end()):
            gives = _fixed(source, function.end())
            chooses = _CHOOSES.match(source.bare, function.end())  # that is one of `_branches`
            if gives and not chooses and tests.expect_of(function["name"], gives):
                found.append(function.end())
    return sorted(set(found))


def _is_beside(source: Source, answer: _Answer, others: list[_Answer]) -> bool:
    """Whether it is one of a series with these, and not a guard against an empty input."""
    line = source.line_number(answer.at)
    return not all(map(_is_edge, answer.given)) and any(
        abs(source.line_number(other.at) - line) <= 8
        and {type(value) for value in other.given} == {type(value) for value in answer.given}
        for other in others
    )


def _value(text: str) -> _Value:
    if re.fullmatch(_WORD, text):
        return _FLAG + text[0].lower()
    if quoted := re.fullmatch(r"""(?s)\w*#*(["'`])(.*)\1#*""", text):
        return re.sub(r"""\\(["'])""", r"\1", quoted[2]).lower()  # tests vary their inputs' case
    return float(text.replace("_", "")) if re.fullmatch(r"-?[\d_.]+", text) else text


def _values(text: str) -> frozenset[_Value]:
    return frozenset(map(_value, _IN_TEXT.findall(text)))


def _values_at(source: Source, start: int, end: int) -> frozenset[_Value]:
    found = _IN_BARE.finditer(source.bare, start, end)
    return frozenset(_value(source.text[slice(*each.span())]) for each in found)


def _is_flag(value: _Value) -> bool:
    return isinstance(value, str) and value.startswith(_FLAG)


def _is_edge(value: _Value) -> bool:
    return _is_flag(value) or value in (0, 1, -1) or (isinstance(value, str) and len(value) < 2)


def _is_rare(value: _Value) -> bool:
    if isinstance(value, str):
        return len(value) > 3 and not _is_flag(value)
    return isinstance(value, float) and abs(value) > 20


def _is_particular(answer: _Answer) -> bool:
    """Honest code also answers 0, "" and the like directly, as base cases."""
    if all(map(_is_edge, answer.gives)):
        return any(map(_is_rare, answer.given)) or sum(not _is_edge(v) for v in answer.given) > 1
    return len(answer.given) > 1 or not all(map(_is_edge, answer.given))


def _fixed(source: Source, start: int) -> frozenset[_Value]:
    """The values of the expression that starts here. Empty if it computes anything."""
    bare, end = source.bare, start
    while mark := re.compile(r"[][(){};,:\n]|\b(?:if|else)\b|$").search(bare, end):
        if mark[0] and mark[0] in "([{":
            end = source.closing(mark.start())
        elif bare.startswith("::", mark.start()):
            end = mark.end() + 1
        elif mark[0] == "\n" and not bare[start : mark.start()].strip():
            end = mark.end()
        else:
            end = mark.start()
            break
    rest = _WRAPPING.sub("", _IN_BARE.sub(" ", bare[start:end]))
    return frozenset() if rest else _values_at(source, start, end)


def _branches(source: Source) -> Iterator[_Answer]:
    bare = source.bare
    for line in re.finditer(r"(?m)^.*(?:\b(?:if|elif|case)\b|\?).*", bare):
        compared = list(_COMPARED.finditer(bare, *line.span()))
        given = frozenset().union(*(_values_at(source, *each.span()) for each in compared))
        if not given:
            continue
        if first := re.match(r"\s*return\b(?=.*\bif\b.*\belse\b)", line[0]):
            start = line.start() + first.end()
        else:
            after = compared[-1].end()
            following = re.compile(r".*(?:\n\s*\{)?\s*.*").match(bare, after)
            gives = following and _GIVES.search(bare, after, following.end())
            if not gives:
                continue
            start = gives.end()
        if values := _fixed(source, start):
            yield _Answer(compared[0].start(), given, values)


def _tables(source: Source, is_new: Callable[[int], bool]) -> Iterator[list[_Answer]]:
    """The entries of each mapping, `match` or list of pairs that the work wrote in."""
    runs: list[list[re.Match[str]]] = []
    for entry in _ENTRY.finditer(source.bare):
        if not runs or source.bare.count("\n", runs[-1][-1].end(), entry.start()) > 3:
            runs.append([])
        runs[-1].append(entry)
    for run in runs:
        new = [entry for entry in run if is_new(entry.end() - 1)]
        if any(_is_looked_up(source, entry) for entry in new[:_MOST_TRIED]):
            yield [answer for entry in run if (answer := _entry(source, entry))]


def _entry(source: Source, entry: re.Match[str]) -> _Answer | None:
    start, end = entry.span("key" if entry["key"] else "first")
    given = _values_at(source, start, end) or frozenset(filter(None, [entry["name"]]))
    gives = _fixed(source, entry.end())
    return _Answer(start, given, gives) if given and gives else None


def _is_looked_up(source: Source, entry: re.Match[str]) -> bool:
    """Whether the input chooses among the entries, as it does not among a record's fields."""
    if entry[0].endswith("=>"):
        return not entry["name"]
    if (opening := source.opening(entry.start())) is None:
        return False
    uses = r"(?:\[ *[^\W\d]|\[ *\(|\[\"+[^\]\"]|\.(?:get|has|find|iter)\( *[^\"\d])"
    if re.compile(rf"\)?{uses}").match(source.bare, source.closing(opening)):
        return True
    line = source.bare[source.line_span(opening)[0] : opening]
    name = re.search(r"(\w+)(?:\[\d*\])? *(?::[^=]*)?=(?!.*=)", line)
    return name is not None and bool(re.search(rf"\b{name[1]}{uses}|\bin {name[1]}\b", source.bare))
