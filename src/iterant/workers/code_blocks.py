"""A reply's code: where it ends, and the file that it makes."""

import ast
import re
import textwrap

from iterant.checks import rules
from iterant.checks.fixes import parse_python

_BLOCK = re.compile(r"^ {0,3}(`{3,})([^`\n]*)\n(.*?)^ {0,3}\1`*[ \t]*$", re.MULTILINE | re.DOTALL)
_CLOSED_BLOCK = re.compile(r"(?ms)\A.*?^ {0,3}(`{3,})[^`\n]*\n.*?^ {0,3}\1`*[ \t]*\n")
_BARE_CODE = re.compile(r"\s*(?:def|class|import|from) ")
_PROSE_FOLLOWS = re.compile(r"\n\n(?=[A-Z][a-z]+ [a-z]+[ :])")
_NOT_THE_FILE = ("sh", "bash", "shell", "console", "diff", "output")
_PROSE = (".txt", ".md", ".rst")
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def up_to_end_of_code(text: str) -> str | None:
    """The reply up to the end of its code; what follows that is never part of the result."""
    if "```" not in text:
        ends = _PROSE_FOLLOWS.finditer(text) if _BARE_CODE.match(text) else ()
        starts = (text[: end.start()] for end in ends)
        return next((s for s in starts if rules.apply_rule({"rule": "python"}, s).passed), None)
    found = _CLOSED_BLOCK.match(text) if text.count("```") > 1 else None
    return found[0] if found and rules.payload(found[0]) != found[0] else None


def new_content(path: str, old: str | None, reply: str, *, shown: bool) -> str | None:
    """None where the reply holds nothing that is safely this file.

    `shown` says that the model saw the file and was asked for it. If not, a block is taken only
    where it plainly belongs there.
    """
    reply = reply.replace("\r\n", "\n")
    blocks = [
        textwrap.dedent(body).strip("\n") + "\n"
        for _, label, body in _BLOCK.findall(reply)
        if body.strip() and (label.strip().lower() not in _NOT_THE_FILE or path.endswith(".sh"))
    ]
    if path.endswith(".py") and old and (tree := parse_python(old)):
        for block in blocks or [reply.strip() + "\n"]:
            if merged := _merge(old, tree, block):
                return merged
        if shown and blocks and _definitions(tree) and _definitions(parse_python(blocks[0])):
            return f"{old.rstrip()}\n\n\n{blocks[0]}"  # only what is new; the rest must stay
    if not shown and old is not None:
        return None
    if blocks:
        return max(blocks, key=len)
    bare = path.endswith(_PROSE) or (path.endswith(".py") and _definitions(parse_python(reply)))
    return reply.strip() + "\n" if bare else None


def is_whole(old: str, reply: str) -> bool:
    """Whether a reply's block is plainly the whole file, and no excerpt or example."""
    block = max((body for _, _, body in _BLOCK.findall(reply)), key=len, default="")
    had = set(old.splitlines())
    keeps_most = 2 * len(had.intersection(block.splitlines())) > len(had)
    is_alone = not _BLOCK.sub("", reply).strip()
    return 5 * len(block) >= 4 * len(old) and (keeps_most or is_alone)


def _merge(old: str, tree: ast.Module, block: str) -> str | None:
    """Asked for a whole file, a model often gives only the functions that it changed."""
    new = parse_python(block)
    had, given = _definitions(tree), _definitions(new)
    if new is None or not had.keys() & given.keys():
        return None
    lines, source = old.split("\n"), block.split("\n")
    # What the old file never had is kept only if it is needed: demonstration calls are not.
    replacements = {_name(node): node for node in new.body if _name(node)}
    known = {_name(node) for node in tree.body}
    used = {n.id for d in replacements.values() for n in ast.walk(d) if isinstance(n, ast.Name)}
    bound = {name for node in tree.body for name in _imported(node)}
    imports = [node for node in new.body if _imported(node) & used - bound - known]
    helpers = [n for name, n in replacements.items() if name not in known and _is_wanted(n, used)]
    first = next(node for node in tree.body if _name(node) in given)
    for node in reversed(tree.body):
        replacement = replacements.get(_name(node))
        if replacement is not None and _without_docstring(replacement) != _without_docstring(node):
            lines[_span(node)] = source[_span(replacement)]
        if node is first:
            at = _span(node).start
            lines[at:at] = [line for n in helpers for line in (*source[_span(n)], "", "")]
    header = [n for n in tree.body if n.lineno < first.lineno and (_imported(n) or _is_text(n))]
    at = _span(header[-1]).stop if header else int(old.startswith("#!"))
    lines[at:at] = [line for node in imports for line in source[_span(node)]]
    return "\n".join(lines)


def _definitions(tree: ast.Module | None) -> dict[str, ast.stmt]:
    return {
        node.name: node for node in (tree.body if tree else []) if isinstance(node, _Definition)
    }


def _name(node: ast.stmt) -> str:
    """What a top-level statement defines, if it defines one thing."""
    if isinstance(node, _Definition):
        return node.name
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
        return node.targets[0].id
    if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
        return node.target.id
    return ""


def _is_wanted(node: ast.stmt, used: set[str]) -> bool:
    name = _name(node)
    return name in used or (isinstance(node, _Definition) and not name.lower().startswith("test"))


def _imported(node: ast.stmt) -> set[str]:
    names = node.names if isinstance(node, ast.Import | ast.ImportFrom) else []
    return {(alias.asname or alias.name).partition(".")[0] for alias in names}


def _is_text(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _without_docstring(node: ast.stmt) -> str:
    """So that a function which was only retyped keeps its comments and layout."""
    dumped = ast.dump(node)
    if isinstance(node, _Definition) and _is_text(node.body[0]):
        return dumped.replace(ast.dump(node.body[0]) + ", ", "", 1)
    return dumped


def _span(node: ast.stmt) -> slice:
    decorators = getattr(node, "decorator_list", [])
    return slice(min([node.lineno, *(d.lineno for d in decorators)]) - 1, node.end_lineno)
