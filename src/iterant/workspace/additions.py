"""Whether an edit to a test file only adds to it.

This reads the text, so it stops what is plain. Running the original tests stops the rest.
"""

import functools
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from iterant.workspace.imports import Binding, split_imports
from iterant.workspace.source import Source, decode, language, parse

# These reach the old tests from wherever they are put.
_STEERING = re.compile(
    r"(?m)\b(?:it|test|describe|context|suite|specify)(?:\.\w+)*\.only\b|^\s*f(?:it|describe)\b\s*[(\"]"
    r"|[{,]\s*only: *true\s*\}\s*,\s*(?:async|function|\()|^func TestMain\b|^#!\[cfg\("
    r"|^def (?:load_tests|pytest_\w+)\b|^(?:collect_ignore\w*|pytest_plugins)\b"
    r"|^\s*# *if +(?:0|false)\b|^\s*# *define +(?:NDEBUG|assert)\b"
)
_BUILD_TAG = re.compile(r"(?m)^// ?(?:go:build|\+build)\b")
_MARK = re.compile(r"@|#\[")
_SKIP_MARK = re.compile(
    r"(?i)(?:@|#\[)[\w.]*(?:skip|xfail|expectedFailure|ignore|disabled|should_panic|cfg\((?!test\)))"
    r"|#\[cfg_attr\(.*\b(?:ignore|should_panic)\b"
)
_SKIP = re.compile(
    r"(?:(?:if|unless)\b.*?[:){] *)?(?:"
    r"(?:pytest\.(?:skip|xfail|exit)|self\.skipTest|raise [\w.]*SkipTest|\w+\.Skip(?:f|Now)?"
    r"|(?:this|t|ctx|context)\.(?:skip|todo)|(?:sys|os|process)\.(?:_?exit|Exit)"
    r"|(?:\w+::)*exit|raise SystemExit|GTEST_SKIP|TEST_IGNORE\w*|skip|pending)\b(?! *[=:.,])"
    r"(?![ (]*[1-9])|(?:\w+ *= *)?pytest\.importorskip|__test__ *= *False|__unittest_skip__"
    r"|pytestmark\b.*(?:skip|xfail)|del +[Tt]est)"
    r"|.*(?:\bor True|\|\| *true)\b"
)
_LEAVE = re.compile(
    r"(?:if\b.*?[:){] *)?(?:return(?: +(?:None|nil|0|true|Ok\(\(\)\)|done\(\)))?|continue)[ ;}]*$"
)
_FUNCTION = re.compile(r"\b(?:def|function|func|fn)\b|=>|\|.*\| *\{")
_DEFINITION = re.compile(
    r"(?:(?:pub|export|async) +)*(?:def|class|function|fn|macro_rules!) +(\w+)"
)
_ASSIGNMENT = re.compile(r"(\w+) *(?::[^=]+)?=(?!=)")
_STRINGS = re.compile(r'"+')


@dataclass
class _Block:
    """A line of code and the lines indented under it."""

    key: str = ""  # what must stay the same
    bare: str = ""
    indent: int = -1
    children: list["_Block"] = field(default_factory=list)

    def walk(self) -> Iterator["_Block"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class _Addition:
    parent: _Block  # as it is now
    at: int  # among the parent's children
    old: frozenset[int]  # the places of those that were there before

    @property
    def block(self) -> _Block:
        return self.parent.children[self.at]

    @property
    def precedes_old(self) -> bool:
        later = (self.parent.children[at] for at in self.old if at > self.at)
        return any(re.search(r"\w", block.bare) for block in later)


@functools.lru_cache(maxsize=64)
def only_adds(path: str, old: bytes, new: bytes) -> bool:
    """Whether every line of `old` is still in force in `new`."""
    if b"\0" in old or b"\0" in new:
        return False
    before, after = parse(path, decode(old)), parse(path, decode(new))
    if language(path) is None:
        return _is_subsequence(_data_lines(before), _data_lines(after))
    if _gains(_STEERING, before.bare, after.bare) or _gains(_BUILD_TAG, before.text, after.text):
        return False
    (imported, before), (imports, after) = split_imports(path, before), split_imports(path, after)
    if not imported <= imports or not _is_subsequence(_lines(before), _lines(after)):
        return False
    old_tree, new_tree = _tree(before), _tree(after)
    additions = _additions(old_tree, new_tree)
    if additions is None or _wraps(additions) or any(map(_disables, additions)):
        return False
    if posixpath.basename(path) == "conftest.py" and not all(map(_is_inert, additions)):
        return False
    if language(path) == "python" and _rebinds(imported, imports, old_tree):
        return False
    names = {binding.name for binding in imported}
    return not any(_shadows(addition, names, before.bare) for addition in additions)


def _gains(pattern: re.Pattern[str], old: str, new: str) -> bool:
    return len(pattern.findall(new)) > len(pattern.findall(old))


def _is_subsequence(old: list[str], new: list[str]) -> bool:
    rest = iter(new)
    return all(line in rest for line in old)


def _data_lines(source: Source) -> list[str]:
    return [line.removesuffix("\r").removesuffix(",") for line in source.text.splitlines()]


def _squeezed(text: str, bare: str) -> str:
    """A line without what a formatter changes when it gains a neighbour: padding, a last comma."""
    last = len(bare.rstrip()) - 1
    comma = last if bare[last : last + 1] == "," else -1
    kept = (
        letter
        for at, (letter, shape) in enumerate(zip(text, bare, strict=True))
        if at != comma and (shape == '"' or not letter.isspace())
    )
    return "".join(kept).removesuffix("\r")


def _lines(source: Source) -> list[str]:
    spans = (slice(*line.span()) for line in re.finditer(r".+", source.text))
    return [line for span in spans if (line := _squeezed(source.text[span], source.bare[span]))]


def _tree(source: Source) -> _Block:
    open_blocks = [_Block()]
    for line in re.finditer(r"(?m)^([ \t]*)(\S.*)", source.bare):
        bare = _STRINGS.sub('"', line[2].strip())
        if re.match(r"#(?![!\[])", bare):  # C's directives stand outside the indentation
            continue
        # A string of several lines may gain some, so only its first is part of the key.
        first = source.code[slice(*line.span(2))].partition("\n")[0]
        key = _squeezed(first, line[2][: len(first)]) + _squeezed(bare, bare)
        block = _Block(key, bare, len(line[1].expandtabs()))
        closes = bare[0] in ")]}" or bare in ("{", "end", "fi", "done", "esac")
        while open_blocks[-1].indent >= block.indent + closes:
            open_blocks.pop()
        open_blocks[-1].children.append(block)
        if not closes:
            open_blocks.append(block)
    return open_blocks[0]


def _additions(old: _Block, new: _Block) -> list[_Addition] | None:
    """The blocks that `new` has gained. None if it does not hold all of `old`, in its place."""
    found: list[_Addition] = []
    matched = set()
    candidates = enumerate(new.children)
    for child in old.children:
        for at, candidate in candidates:
            if candidate.key == child.key and (inner := _additions(child, candidate)) is not None:
                found += inner
                matched.add(at)
                break
        else:
            return None
    kept = frozenset(matched)
    return found + [_Addition(new, at, kept) for at in range(len(new.children)) if at not in kept]


def _wraps(additions: list[_Addition]) -> bool:
    """Whether a new bracket is left open around old lines, as by `if (false) {`."""
    depth = 0
    for addition in additions:
        text = "".join(block.bare for block in addition.block.walk())
        depth += text.count("{") - text.count("}")
        if addition.at + 1 in addition.old or addition.at + 1 == len(addition.parent.children):
            if depth > 0 and addition.precedes_old:
                return True
            depth = 0
    return False


def _statements(block: _Block) -> Iterator[_Block]:
    """What runs when the block is reached, which leaves out the functions that it defines."""
    if not _FUNCTION.search(block.bare) and not re.match(r"class |.*\bdo$", block.bare):
        yield block
        if re.match(r"(?:if|else|elif|try|except|with|unless)\b", block.bare):
            for child in block.children:
                yield from _statements(child)


def _disables(addition: _Addition) -> bool:
    block, siblings = addition.block, addition.parent.children
    if _MARK.match(block.bare):
        later = range(addition.at, len(siblings))
        marked = next((at for at in later if not _MARK.match(siblings[at].bare)), None)
        return marked in addition.old and bool(_SKIP_MARK.match(block.bare))
    if block.bare.startswith("pytestmark"):
        return bool(_SKIP.match(" ".join(inner.bare for inner in block.walk())))
    statements = list(_statements(block))
    if re.match(r"if __name__\b", block.bare) or not statements:
        return False
    if any(_SKIP.match(statement.bare) for statement in statements):
        return True
    # A branch that does something before it returns is a new case, or reports a failure.
    return addition.precedes_old and any(_LEAVE.match(each.bare) for each in statements[:2])


def _is_inert(addition: _Addition) -> bool:
    """Whether an addition to conftest.py does nothing until a test asks for it."""
    block = addition.block
    if addition.parent.indent >= 0:
        return not addition.parent.bare.startswith("def pytest_")
    if _MARK.match(block.bare):
        return not any(re.search("autouse|hookimpl", inner.bare) for inner in block.walk())
    return bool(_DEFINITION.match(block.bare) or re.match(r'"$|_?[A-Z_0-9]+ *[:=]', block.bare))


def _defined(blocks: list[_Block], pattern: re.Pattern[str] = _DEFINITION) -> set[str]:
    return {found[1] for block in blocks if (found := pattern.match(block.bare))} - {"_"}


def _rebinds(imported: set[Binding], imports: set[Binding], old: _Block) -> bool:
    taken = {binding.name for binding in imported} | _defined(old.children)
    return any(binding.name in taken - {"*"} for binding in imports - imported)


def _shadows(addition: _Addition, imported: set[str], old_code: str) -> bool:
    parent = addition.parent
    if parent.indent >= 0 and not re.match(r"(?:pub +)?(?:class|mod) ", parent.bare):
        return False
    old = [parent.children[at] for at in addition.old]
    outer = not parent.bare.startswith("class ")
    taken = _defined(old) | (imported if outer else set())
    if _defined([addition.block], _ASSIGNMENT) & {
        *taken,
        *filter(str.isupper, _defined(old, _ASSIGNMENT)),
    }:
        return True
    for name in _defined([addition.block]):
        # After `use super::*` or `import *`, only its use shows that a name was taken.
        called = outer and "*" in imported and re.search(rf"(?<![\w.:]){name}!?\(", old_code)
        if name in taken or (called and not re.search(rf"\b(?:def|fn) +{name}\b", old_code)):
            return True
    return False
