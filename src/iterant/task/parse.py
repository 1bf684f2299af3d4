"""Read `TASK | CRITERIA | max:N` as the person who typed it meant it."""

import re
from dataclasses import dataclass
from itertools import pairwise

from iterant.checks.criteria import is_command
from iterant.checks.rules.base import quote
from iterant.errors import UsageError

MAX_CHARACTERS = 1_000_000
MAX_CRITERIA = 100

_TURNS = r"(?:iterations?|iters?|attempts?|tries|loops?|rounds?)"
_LIMIT = re.compile(
    rf"(?is)(?:--)?max(?:imum)?(?:[ _-]?{_TURNS})?\s*+(?:[:=：]\s*+|(?=[-+]?\d|$))(?P<value>.*)"
)
_LIMIT_VALUE = re.compile(rf"(?i)(\d{{1,9}}|\d{{1,3}},\d{{3}})(?:\s+{_TURNS})?\.?")
_BULLET = re.compile(r"\s*+(?:[-*+–]\s++(?:\[[ xX]\]\s++)?|[•‣◦▪●]\s*+|\(?\d{1,2}[.)]\s++|[-*]$)")
_COMMAND = re.compile(r"(?is)passes\s*+:\s*+(.*)")
_WRAPPED = re.compile(
    r"""(?s)(?:```(?:(?:ba)?sh\n)?(.*)```|``(.*)``|`([^`]*)`|"((?:\\"|[^"])*)"|'([^']*)'"""
    r"|“([^”]*)”|‘([^’]*)’)\.?"
)
_SOUNDS_LIKE_CRITERION = re.compile(
    r"(?i)(?:and )?(?:[a-z'’-]+ ){0,4}?(?:is|are|has|have|must|should|no|not|does|uses|mentions"
    r"|includes|contains|explains|handles|looks|sounds|reads|keeps|avoids|follows) \S"
)
# What stands beside a | in a union of types, and after one in a pipeline.
_TYPE = (
    r"(?:str|int|float|bool|bytes|list|dict|tuple|string|number|boolean|void|Any|Path"
    r"|[\w.]+(?:\[.*\]|<.*>))"
)
_ENDS_WITH_TYPE = re.compile(rf"(?<!\w)(?:{_TYPE}|None|null)$")
_STARTS_WITH_TYPE = re.compile(rf"{_TYPE}(?![\w-]| of\b)")
_ONLY_CODE_STARTS_SO = re.compile(
    r"(?:None|null|nil|undefined)(?:$|[.,;:)]| (?:for|in|as|when|if|instead|and|too|to)\b)"
    r"|(?:grep|wc|jq|xargs|tee|sed|awk|uniq)(?: |$)|(?:sort|head|tail|cut|tr) -"
)
_QUOTES = "\"'`“”‘’"
_LONGEST_LIST = 12
_LIST_END = r"(?i)\b(?:and|or|each)\b|^\s*(?:case|ignoring|including)\b"


@dataclass(frozen=True)
class TaskLine:
    task: str
    criteria: tuple[str, ...]
    max_iterations: int | None

    @property
    def notice(self) -> str | None:
        """What to tell the user, unless code can read what follows the task as a criterion."""
        if not self.criteria or _is_decided(self.criteria[0]):
            return None
        return (
            f"The task ends at the | after {_ending(self.task)}. "
            "A | that is part of the task needs backticks around it."
        )


def parse_task_line(line: str) -> TaskLine:
    line = _tidy(line)
    task, *segments = (part.strip() for part in _split(line, "|"))
    if not task:
        raise UsageError('The task is empty; write it first, as in "TASK | CRITERIA | max:N".')
    limits: list[str] = []
    criteria: list[str] = []
    for segment in filter(None, segments):
        if _is_limit(segment):
            limits.append(segment)
        elif criteria:
            raise _stray(segment, criteria[-1])
        else:
            for item in _peel_limit(split_criteria(segment)):
                (limits if _is_limit(item) else criteria).append(item)
    if criteria:
        _refuse_cut_code(task, criteria[0])
    if len(limits) > 1:
        raise UsageError(
            f"There are two limits, {quote(limits[0])} and {quote(limits[1])}; keep one."
        )
    return TaskLine(task, tuple(criteria), _read_limit(limits[0]) if limits else None)


def split_criteria(text: str, *, at_commas: bool = True) -> tuple[str, ...]:
    """The criteria in a list of them. A command comes back as `passes: CMD`, with no quotes."""
    rows = _rows(_tidy(text))
    criteria: list[str] = []
    for row in rows:
        pieces = [piece for piece in _split(row, ",") if piece.strip()]
        # A bullet is one criterion, commas and all, unless the line is `1. this, 2. that`.
        is_bullet = _BULLET.match(row) and (
            len(rows) > 1 or not any(map(_BULLET.match, pieces[1:]))
        )
        if is_bullet or not at_commas:
            pieces = [row]
        if len(criteria) + len(pieces) > MAX_CRITERIA:
            raise UsageError(f"There are more than {MAX_CRITERIA} criteria; give fewer.")
        _refuse_cut_commands(pieces)
        criteria += filter(None, map(_clean, _rejoin(pieces)))
    return tuple(criteria)


def _tidy(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise UsageError(
            f"The task line is over the limit of {MAX_CHARACTERS:,} characters; "
            "put long material in a file and name the file in the task."
        )
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _split(text: str, separator: str) -> list[str]:
    parts, start = [], 0
    for masked in _mask(text).split(separator):
        parts.append(text[start : start + len(masked)])
        start += len(masked) + 1
    return parts


def _rows(text: str) -> list[str]:
    """The lines, with a wrapped bullet or a continued command put back together."""
    rows: list[list[str]] = []
    indent = None  # of the bullet that is open
    for line in _split(text, "\n"):
        depth = len(line) - len(line.lstrip())
        if not line.strip() or re.fullmatch(r"(?i)(?:success )?criteria:", line.strip()):
            indent = None
        elif rows and _is_unfinished_command(rows[-1]):
            rows[-1][-1:] = [rows[-1][-1].removesuffix("\\").rstrip(), line.strip()]
        elif _BULLET.match(line):
            rows.append([line.strip()])
            indent = depth
        elif indent is not None and depth > indent and not _is_limit(line.strip()):
            rows[-1].append(line.strip())
        else:
            rows.append([line.strip()])
            indent = None
    return [" ".join(row) for row in rows]


def _is_unfinished_command(row: list[str]) -> bool:
    return row[-1].lower().endswith((" \\", "&&", "||", "passes:"))


def _bare(piece: str) -> str:
    marker = _BULLET.match(piece)
    piece = piece[marker.end() if marker else 0 :].strip()
    return re.sub(r"(?i)^(?:and|&)\s+", "", piece)


def _clean(piece: str) -> str:
    piece = _bare(piece)
    if not piece.endswith("\\,"):
        piece = piece.removesuffix(",").rstrip()
    if " " in _unwrap(piece):  # a whole criterion in quotes, not one word
        piece = _unwrap(piece)
    found = _COMMAND.match(piece)
    if not found:
        return piece
    if not (command := _unwrap(found[1])):
        raise UsageError('"passes:" has no command; write one after it, as in passes: `pytest`.')
    return f"passes: {command}"


def _unwrap(text: str) -> str:
    found = _WRAPPED.fullmatch(text)
    if not found:
        return text
    inner = found[found.lastindex or 0].strip()
    return inner.replace('\\"', '"') if text[0] == '"' else inner


def _is_decided(criterion: str) -> bool:
    from iterant.checks.phrases import read_rule

    return is_command(criterion) or read_rule(criterion) is not None


def _ending(task: str) -> str:
    return quote(task if len(task) <= 60 else f"…{task[-59:]}")


def _refuse_cut_code(task: str, after: str) -> None:
    is_union = _ENDS_WITH_TYPE.search(task[-80:]) and _STARTS_WITH_TYPE.match(after[:80])
    if (is_union or _ONLY_CODE_STARTS_SO.match(after)) and not _is_decided(after):
        readings = (
            f"This is either the one task {_ending(f'{task} | {after[:30]}')}, or the task "
            f"{_ending(task)} with the criterion {quote(after)}. For the first, put backticks "
            "around the code, as in `str | None`; for the second, "
        )
        raise UsageError(
            f"{readings}move what follows the | out of the task, into a --criterion of its own.",
            plain=f"{readings}give the criterion by itself.",
        )


def _refuse_cut_commands(pieces: list[str]) -> None:
    """A comma ends an unquoted command only if what follows is plainly a criterion."""
    from iterant.checks.phrases import read_rule

    for piece, following in pairwise(pieces):
        found = _COMMAND.match(_bare(piece))
        if not found or _WRAPPED.fullmatch(found[1]):
            continue
        after = _bare(following)
        if _COMMAND.match(after) or _is_limit(after) or read_rule(after):
            continue
        if not (following[0].isspace() and _SOUNDS_LIKE_CRITERION.match(after)):
            raise UsageError(
                f"It is unclear whether {quote(after)} is part of the command {quote(found[1])}; "
                "put the whole command in backticks, as in passes: `cut -d, -f1 a.csv`."
            )


def _rejoin(pieces: list[str]) -> list[str]:
    """Undo the cuts inside one criterion, as in `contains "a", "b" and "c"`."""
    joined: list[str] = []
    at = 0
    while at < len(pieces):
        end = at + 1
        head = _bare(pieces[at])
        if not (_COMMAND.match(head) or _WRAPPED.fullmatch(head)):
            ends = range(min(at + _LONGEST_LIST, len(pieces)), at + 1, -1)
            end = next((end for end in ends if _is_one(pieces[at:end])), end)
            while end < len(pieces) and _continues(pieces[end - 1], pieces[end]):
                end += 1
        criterion = ",".join(pieces[at:end])
        if joined and _is_tail_of_choice(pieces[at:end]) and not _COMMAND.match(_bare(joined[-1])):
            criterion = f"{joined.pop()},{criterion}"
        joined.append(criterion)
        at = end
    return joined


def _continues(piece: str, following: str) -> bool:
    after = _bare(following)
    if re.match(r"(?i)(?:n?or|e\.g\.|i\.e\.|such as|which|etc\.?)(?!\S)", after):
        return True
    # A quotation with nothing else is an item of the list before it.
    items = re.split(r" (?:and|or) ", after)
    return (
        piece.rstrip()[-1] in _QUOTES
        and all(_WRAPPED.fullmatch(item) for item in items)
        and not _COMMAND.match(_unwrap(after))
    )


def _is_tail_of_choice(pieces: list[str]) -> bool:
    """In `names a cat, a dog, or a bird`, `a dog` is no longer than the last choice."""
    first, last = pieces[0].split(), pieces[-1].split()
    return len(pieces) > 1 and last[0].lower() in ("or", "nor") and len(first) < len(last)


def _is_one(pieces: list[str]) -> bool:
    """Whether the pieces make one rule, and those after the first make none alone."""
    from iterant.checks.phrases import read_rule

    *middle, closes_list = (re.search(_LIST_END, piece) for piece in pieces[1:])
    whole = None if any(middle) else read_rule(_bare(",".join(pieces)))
    return bool(
        whole
        and (closes_list or whole.spec["rule"] != "all" or not read_rule(_bare(pieces[0])))
        and not any(read_rule(_bare(piece)) for piece in pieces[1:])
    )


def _is_limit(text: str) -> bool:
    """`max: 50 words` is a criterion; `max: 50` and `max: lots` are limits, readable or not."""
    from iterant.checks.phrases import read_rule

    found = _LIMIT.fullmatch(text)
    if not found:
        return False
    counts_something = re.match(rf"(?i)[\d,]++\s++(?!(?:{_TURNS}|or|to)\b)[^\W\d]", found["value"])
    return not (counts_something or read_rule(_split(text, ",")[0]))


def _peel_limit(items: tuple[str, ...]) -> tuple[str, ...]:
    """Take `max:3` off the last criterion, where the `|` before it was forgotten."""
    from iterant.checks.phrases import read_rule

    found = items and re.fullmatch(r"(?is)(.*\S) (max[:=]\s?\d+)", items[-1])
    if not found or _COMMAND.match(items[-1]) or read_rule(items[-1]):
        return items
    return (*items[:-1], found[1], found[2])


def _read_limit(text: str) -> int:
    found = _LIMIT.fullmatch(text)
    value = found and _LIMIT_VALUE.fullmatch(found["value"])
    if value and (limit := int(value[1].replace(",", ""))):
        return limit
    raise UsageError(
        f"Cannot read the limit {quote(text)}; give a whole number of 1 or more, as in max:5."
    )


def _stray(segment: str, last_criterion: str) -> UsageError:
    if _COMMAND.match(last_criterion):
        return UsageError(
            f"The | before {quote(segment)} would cut a command short; put the whole command in "
            "backticks, as in passes: `ls | wc -l`, or write a limit there as max:N."
        )
    return UsageError(
        f"Cannot read {quote(segment)} as a limit; write max:N there, separate criteria with "
        "commas, and put quotes or backticks around a | that is part of the text."
    )


_HIDDEN = "\ue002"

# No alternative reads past the next place where it could start, which keeps the scan linear.
_SPAN = re.compile(
    r"""
    (?:^|(?<=\|)|(?=[^\w\s]|[mrpeMRPE]))(?:  # a quick refusal of most places
    ^[ \t]*+\|[^\n]*+\n[ \t]*+\|[ :]*+-[-:| ]*+$(?:\n[ \t]*+\|[^\n]*\|[ \t]*+$)*+  # a table
  | (?<!`)`{3,}+(?s:.*?)`{3,}+ | ^~~~(?s:.*?)^~~~
  | (?<!`)``(?:[^`]|`(?!`))++``
  | (?<![`\w])`[^`]++(?:(?<!\s)`|`(?![^\s,|.;)]))
  | \\[|,"'()\[\]{}]
    # A mark after a digit is inches. One that seems to open a quotation does not close this one.
  | (?:(?<!\w)|(?<=\b[a-z])(?=.\S))"(?:\\.|[^"\\“”]|“[^"“”]*+”)*+
    (?:(?<![\s(=])["”]|"(?![^\s|),.;]|[^\w"]{1,3}"(?![^\s|),.])))
  | [“„](?:[^“”„"]|(?<=\s)"(?:\\.|[^"\\“”])*+")*+(?:”|(?<!\s)[“"]) | «[^«»]*+» | 「[^「」]*+」
  | (?<![\w)\]'’])['‘](?!(?i:\d\ds?|tis|twas|em|til|cause|bout|round|n)\b(?!['’]))
    (?:[^'‘’\n]|(?<=\w)['’](?=\w))*+
    (?:(?<!\s)['’](?!\w)|['’](?![^\s|),]|[^\w']{1,3}'(?![^\s|),.])))
  | (?i:\b(?:match(?:es|ing)?|regexp?|pattern|expression):?[ ])
    /(?:\\.|(?!\s/[^\s,|])[^\n\\])+?/[imsx]*+(?![^\s,|.;)])
  | (?<!\S)/(?:\\\S|[^\s\\])+?/[imsx]*+(?![^\s,|.;)])
  | [\[(]-?[\w.]++,[ ]?-?[\w.∞]++[\])]                                          # [0, 1)
  | (?<![^\s,|])[:;]['-]?[()](?![^\s,|.!])                                      # an emoticon
  | (?:^|(?<=\|))[ \t]*+\d{1,2}\)(?=[ ][^\W\d])                                   # 1) item
  | (?<=\d),(?=\d{3}\b)
  | \|\|(?![ ]*+(?i:max))
    )""",
    re.VERBOSE | re.MULTILINE,
)
_OPENERS = {")": "(", "]": "[", "}": "{", "）": "（"}
_SEPARATORS = str.maketrans(dict.fromkeys("|,\n", _HIDDEN))
_MARKS = str.maketrans(dict.fromkeys("|,\n()[]{}（）", _HIDDEN))


def _mask(text: str) -> str:
    """The text at the same length, with every `|`, `,` and line end that is only text hidden."""
    text = _SPAN.sub(lambda span: span[0].translate(_MARKS), text)
    parts, done = [], 0
    for start, end in _bracketed(text):
        parts += [text[done:start], text[start:end].translate(_SEPARATORS)]
        done = end
    return "".join(parts) + text[done:]


def _bracketed(text: str) -> list[tuple[int, int]]:
    """The outermost pairs of brackets. One without a partner is plain text."""
    unclosed: dict[str, list[int]] = {opener: [] for opener in _OPENERS.values()}
    pairs: list[tuple[int, int]] = []
    for bracket in re.finditer(r"[()\[\]{}（）]", text):
        if bracket[0] in unclosed:
            unclosed[bracket[0]].append(bracket.start())
        elif waiting := unclosed[_OPENERS[bracket[0]]]:
            start = waiting.pop()
            for others in unclosed.values():
                while others and others[-1] > start:
                    others.pop()
            while pairs and pairs[-1][0] > start:
                pairs.pop()
            pairs.append((start, bracket.end()))
    return pairs
