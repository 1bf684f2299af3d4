"""Reading a check's shell command: what it runs, and which of its pipes only pass output on."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node

_FILTERS = re.compile(
    r"head|tail|cat|tee|sed|sort|uniq|cut|tr|nl|tac|rev|wc|fold|fmt|column|expand|less|more|ts|pv"
    r"|[gm]?awk|jq|col|strings|iconv|ansi2txt|ansifilter|strip-ansi|colordiff|bat|xcpretty"
)
_GREP = re.compile(r"[ef]?grep|rg")
# The arguments with which a filter's exit code is a verdict.
_VERDICTS = (
    (_GREP, r"\s(-[a-zA-Z]*q|--quiet|--silent)"),
    (r"jq", r"\s(-[a-zA-Z]*e|--exit-status)|error"),
    (r"[gm]?awk", r"\bexit\s*[^\s;}]"),
    (r"sed", r"[qQ] ?[1-9]"),
    (r"sort", r"\s(-[a-zA-Z]*[cC]|--check)"),
)
_NO_EFFECT = re.compile(r"(head|tail|cat)(\s+([-+][\w=+-]+|\d+))*")
_ENDLESS = re.compile(r"yes|seq|while|until|od|xxd|base64")  # as filters may be: `cat /dev/zero`
_SHELLS = re.compile(r"(ba|da|z|k)?sh")
_VARIABLE = re.compile(r"\$(\w+|[@*])|\$\{(\w+)(?::?-)?\}")
# The grammar nests these wrongly around a redirection, so only the order of their parts is used.
_CHAINS = ("list", "pipeline", "redirected_statement", "negated_command", "heredoc_redirect")
_BREAKS = ("&&", "||", "!", "heredoc_body", "heredoc_end")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")

# dash has no pipefail, and with it `head` would fail a passing command. So each side of the pipe
# sends its exit code down descriptor 9, while 8 is the real output. Traps work under `set -e` too.
# The first space keeps a bracket before it from making `((`.
_OPEN = " ( { { trap 'echo $? >&9' EXIT; ( "
_PIPE = " ) 8>&- 9>&-%s; } | %s{ trap 's=$?; %s[ $s = 141 ] || echo $s >&9' EXIT; ( "
_CLOSE = " ) >%s 8>&- 9>&-; }; } 9>&1 | { r=0; while read -r s; do case $r:$s in %s) ;; "
_CLOSE += "0:*) r=$s;; esac; done; exit $r; } ) 8>&1"


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


class Word(NamedTuple):
    text: str  # with its quotes
    end: int  # its place in the whole command


class SimpleCommand(NamedTuple):
    text: str  # with the assignments before it, and without its redirections
    program: str
    words: list[Word]  # the program, then its arguments
    is_diverted: bool  # its output goes to a pipe or a file


@dataclass
class _Stage:
    """One command of a pipeline, with its redirections."""

    parts: list["Node"] = field(default_factory=list)
    merges_errors: bool = False  # it is followed by |&

    @property
    def text(self) -> str:
        return " ".join(map(_text, self.parts))

    @property
    def program(self) -> str:
        first = self.parts[0]
        return _program(first) if first.type == "command" else _text(first).split()[0]

    @property
    def is_redirected(self) -> bool:
        parts = (part for each in self.parts for part in (each, *each.children))
        return any(p.type == "file_redirect" and re.match(r"[1&]?>(?!&2)", _text(p)) for p in parts)

    @property
    def passes_on(self) -> bool:
        if not (_FILTERS.fullmatch(self.program) or _GREP.fullmatch(self.program)):
            return False
        return not any(
            re.fullmatch(program, self.program) and re.search(arguments, self.text)
            for program, arguments in _VERDICTS
        )


class Script:
    """A command line. What cannot be parsed is left for the shell to judge."""

    def __init__(self, command: str) -> None:
        import tree_sitter
        import tree_sitter_bash

        self._command = command
        self._source = command.encode(errors="surrogatepass")
        parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
        self._root = parser.parse(self._source).root_node
        self._nodes = list(_walk(self._root))
        self._commands = [node for node in self._nodes if node.type == "command"]

    @property
    def programs(self) -> set[str]:
        """By bare name, those of an `sh -c` included."""
        inner = (Script(body.text) for body in map(_inline_script, self._commands) if body)
        return {*map(_program, self._commands), *(name for s in inner for name in s.programs)}

    @property
    def is_understood(self) -> bool:
        return not self._root.has_error

    @property
    def simple_commands(self) -> list[SimpleCommand]:
        """In the order of the text."""
        chains = (node for node in self._nodes if _is_whole_chain(node))
        diverted = {
            stage.parts[0].id
            for stages in (stages for chain in chains for stages in _pipelines(chain))
            for stage in stages
            if stage is not stages[-1] or stage.is_redirected
        }

        def word(node: "Node") -> Word:
            before = self._source[: node.end_byte].decode(errors="surrogatepass")
            return Word(_text(node), len(before))

        def words(command: "Node") -> list[Word]:
            fields = map(command.children_by_field_name, ("name", "argument"))
            return [word(node) for nodes in fields for node in nodes]

        return [
            SimpleCommand(_text(node), _program(node), words(node), node.id in diverted)
            for node in self._commands
        ]

    @property
    def starts_background_job(self) -> bool:
        return any(node.type == "&" for node in self._nodes)

    @property
    def may_expect_failure(self) -> bool:
        """Whether it may mean to pass when a program fails, as `! a` or `a | grep -q x` do."""
        chains = (node for node in self._nodes if _is_whole_chain(node))
        pipes = (stages for chain in chains for stages in _pipelines(chain) if stages[1:])
        inner = (Script(body.text) for body in map(_inline_script, self._commands) if body)
        return (
            self._branches
            or any(self._first_filter(stages) is None for stages in pipes)
            or any(script.may_expect_failure for script in inner)
        )

    def runs_nothing(self, env: Mapping[str, str]) -> bool:
        """Whether it has only comments, assignments and variables that are empty in `env`."""
        acting = (*_SUBSTITUTIONS, "test_command", "for_statement", "case_statement", "((", "?")
        if self._root.has_error or any(n.type in (*acting, ":?") for n in self._nodes):
            return False
        values = dict(env)

        def expand(text: str) -> str:
            return _VARIABLE.sub(lambda found: values.get(found[1] or found[2], ""), text)

        ran: list[str] = []
        for node in self._nodes:
            if node.type == "variable_assignment":
                name, _, value = _text(node).partition("=")
                values[name] = expand(value).strip("\"'")
            elif node.type == "file_redirect" and not self._commands:
                return False
            elif node.type == "command":
                words = [_text(w) for w in node.children if w.type != "variable_assignment"]
                if body := _inline_script(node):
                    ran.append("" if Script(body.text).runs_nothing(values) else "sh")
                else:
                    line = expand(" ".join(words)).strip()
                    ran.append(re.sub(r"""^(eval|exec|time)\b[\s"']*$""", "", line))
        if "" in ran:  # what only prepares for the missing command, or shows its output
            ran = [line for line in ran if not re.match(r"(cd|set|head|tail|tee)\b|cat$", line)]
        return not any(ran)

    def unmasked(self) -> str:
        """The command to run instead, in which no filter hides a failure or cuts the output."""
        source = self._source
        for start, end, text in sorted(self._all_edits(shown=True), reverse=True):
            source = source[:start] + text.encode() + source[end:]
        return source.decode(errors="surrogatepass")

    @property
    def _branches(self) -> bool:
        logic = ("negated_command", "||", "if_statement", "while_statement")
        return bool(re.search(r"\$\?|&&[\s{(]*(exit|false)\b", self._command)) or any(
            node.type in logic for node in self._nodes
        )

    def _first_filter(self, stages: list[_Stage]) -> int | None:
        """Where the filters that end a pipeline begin. None if its last stage decides."""
        last = stages[-1]
        # At the end, grep asks a question, unless it only drops noise and nothing uses its answer.
        drops_noise = re.search(r"\s(-[EFPiwx]*v[EFPiwxe]*|--invert-match)\s", last.text)
        if _GREP.fullmatch(last.program) and (self._branches or not drops_noise):
            return None
        at = len(stages)
        while at > 1 and stages[at - 1].passes_on:
            at -= 1
        return at if at < len(stages) else None

    def _all_edits(self, *, shown: bool) -> list[_Edit]:
        if self._root.has_error or "PIPESTATUS" in self._command:  # it reads the codes itself
            return []
        try:
            return list(self._edits(self._root, shown and "exec" not in self.programs))
        except RecursionError:
            return []

    def _edits(self, node: "Node", shown: bool) -> Iterator[_Edit]:
        """`shown` is whether what the node prints goes to the check's output, and nowhere else."""
        if node.type in _CHAINS:
            for stages in _pipelines(node):
                yield from self._pipeline_edits(stages, shown)
        elif body := _inline_script(node):
            for start, end, text in Script(body.text)._all_edits(shown=shown):
                escaped = (
                    re.sub(r"\$", r"\\$", text) if body.expands else text.replace("'", r"'\''")
                )
                yield _Edit(body.start + start, body.start + end, escaped)
        elif node.type not in _SUBSTITUTIONS:
            for child in node.children:
                yield from self._edits(child, shown and node.type != "function_definition")

    def _pipeline_edits(self, stages: list[_Stage], shown: bool) -> Iterator[_Edit]:
        shown = shown and not any(stage.is_redirected for stage in stages)
        at = self._first_filter(stages)
        if at is None:
            yield from self._edits(stages[-1].parts[0], shown)
            return
        source, filters = stages[at - 1], stages[at:]
        first = next((n for n in _walk(stages[0].parts[0]) if n.type == "command"), None)
        if first and "$?" in _text(first):  # setting a trap would reset it
            return
        endless = bool(source.passes_on or _ENDLESS.fullmatch(source.program))
        endless &= source.program not in ("while", "until") or "read" not in source.text
        shown &= not endless
        yield from self._edits(source.parts[0], shown)
        start, cut = stages[0].parts[0].start_byte, source.parts[-1].end_byte
        resume, end = filters[0].parts[0].start_byte, filters[-1].parts[-1].end_byte
        merge = " 2>&1" * source.merges_errors
        # Left out, these cannot put the output out of step with the errors.
        if shown and all(_NO_EFFECT.fullmatch(stage.text) for stage in filters):
            yield from (_Edit(start, start, " ( "), _Edit(cut, end, f" ){merge} "))
            return
        copy, drain = "tee -a /dev/fd/8 | " * shown, "cat >/dev/null; " * (not endless)
        yield _Edit(start, start, _OPEN)
        yield _Edit(cut, resume, _PIPE % (merge, copy, drain))
        harmless = "0:141" if endless else "0:0"
        yield _Edit(end, end, _CLOSE % ("/dev/null" if shown else "&8", harmless))


class _Inline(NamedTuple):
    text: str
    start: int
    expands: bool  # it is in double quotes


def _inline_script(node: "Node") -> _Inline | None:
    """The script of an `sh -c`, byte for byte as long as it is in the command."""
    words = node.children if node.type == "command" else []
    in_shell = False
    for before, word in pairwise(words):
        in_shell = in_shell or bool(_SHELLS.fullmatch(posixpath.basename(_text(before))))
        quoted = word.type in ("string", "raw_string")
        if in_shell and quoted and re.fullmatch(r"-[a-z]*c[a-z]*", _text(before)):
            text, expands = _text(word)[1:-1], word.type == "string"
            text = re.sub(r'\\(["$])', r"\1_", text) if expands else text
            return _Inline(text, word.start_byte + 1, expands)
    return None


def _pipelines(chain: "Node") -> Iterator[list[_Stage]]:
    stages = [_Stage()]
    for part in (*_walk(chain, only=_CHAINS), None):
        if part is None or part.type in _BREAKS:
            if all(stage.parts for stage in stages):
                yield stages
            stages = [_Stage()]
        elif part.type in ("|", "|&"):
            stages[-1].merges_errors = part.type == "|&"
            stages.append(_Stage())
        elif part.type not in (*_CHAINS, "comment"):
            stages[-1].parts.append(part)


def _is_whole_chain(node: "Node") -> bool:
    return node.type in _CHAINS and not (node.parent and node.parent.type in _CHAINS)


def _walk(top: "Node", only: tuple[str, ...] = ()) -> Iterator["Node"]:
    """In the order of the text. With `only`, other nodes are not entered."""
    pending = [top]
    while pending:
        yield (node := pending.pop())
        if not only or node.type in only:
            pending += reversed(node.children)


def _program(command: "Node") -> str:
    name = command.child_by_field_name("name")
    return posixpath.basename(_text(name).strip("\"'")) if name else ""


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="surrogatepass")
