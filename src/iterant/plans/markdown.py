"""Plans in Markdown: which headings and boxes are tasks, and what belongs to each.

A box is a task, and the boxes beneath it are its steps. A heading is a task if it has a box, an id
or a label such as "Task 3", if its only boxes are its criteria, or if the headings beside it look
like tasks. Boxes in code fences, comments and front matter are not read.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from iterant import yaml_tree
from iterant.checks.shell_lines import CODE_SPAN, commands_in, is_command
from iterant.plans.base import Edit, ParsedPlan, ParsedTask, Step
from iterant.plans.labels import (
    criteria_label,
    is_validation,
    read_label,
    stated_needs,
    stated_priority,
)
from iterant.plans.outline import BOX, Block, Outline
from iterant.plans.records import shared_commands

_SHELLS = ("", "sh", "bash", "shell", "zsh", "console")
_FINISHED = re.compile(r"[✅✔✓]|\b(?:DONE|COMPLETED?)\b|[(\[](?i:done|completed?)[)\]]")


def read_markdown(text: str) -> ParsedPlan:
    return _Reader(Outline(text)).read()


class _Reader:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._plan = ParsedPlan()
        self._blocks: list[Block] = []  # one for each task
        self._priorities: list[float | None] = []
        tops = [block for block in outline.root.children if block.kind == "heading"]
        self._title = tops[0] if len(tops) == 1 and tops[0].level == 1 else None
        self._has_checklist = any(b.box and b.kind == "item" for b in outline.root.walk())
        self._mark = next((b.mark for b in outline.root.boxes() if b.mark in ("x", "X")), "x")

    def read(self) -> ParsedPlan:
        plan, outline = self._plan, self._outline
        if outline.front_matter:
            with suppress(yaml_tree.Problem):  # it is often only nearly YAML
                plan.commands += shared_commands(yaml_tree.parse(outline.front_matter))
        self._read_group(outline.root, ())
        known = [name for task in plan.tasks if (name := task.id or task.ordinal)]
        for task, block in zip(plan.tasks, self._blocks, strict=True):
            prose = "\n".join(each.text for each in block.walk() if each.kind != "code")
            task.needs = stated_needs(prose, known)
        # Where only some tasks state one, as after a phase of setup, the file's order is meant.
        if None not in self._priorities:
            for task, priority in zip(plan.tasks, self._priorities, strict=True):
                task.priority = priority
        plan.title = read_label(self._title.text).title if self._title else ""
        plan.context = self._context()
        return plan

    def _read_group(self, group: Block, headings: tuple[str, ...]) -> None:
        is_section = group not in (self._outline.root, self._title)
        task_headings = _task_headings(group, is_section=is_section)
        if self._has_checklist and not any(heading.boxes() for heading in task_headings):
            task_headings = set()  # they explain something, and the tasks are elsewhere
        label = ""
        for block in _nested_by_number(group.children):
            if block.kind == "text":
                label = block.text
            elif block in task_headings or (block.kind == "item" and block.box):
                self._add(block, headings)
            elif is_validation(label) and block.kind != "heading":
                self._plan.commands += _commands(block, sure="command" in label.lower())
            elif block.kind != "code":
                self._read_section(block, headings)

    def _read_section(self, block: Block, headings: tuple[str, ...]) -> None:
        # Tasks often follow these sections at a deeper level, with no heading between.
        later = [
            child
            for child in block.children
            if child.kind == "heading" and (child.boxes() or read_label(child.text).is_unit)
        ]
        own = replace(block, children=[child for child in block.children if child not in later])
        sure = "command" in block.text.lower()
        if is_validation(block.text) and (sure or not own.boxes()):
            self._plan.commands += [c for b in own.children for c in _commands(b, sure=sure)]
        elif self._is_overall_criteria(own):
            self._plan.warnings.append(
                f"line {block.start + 1}: the boxes under {block.text!r} are read as context, "
                "not as tasks."
            )
        else:
            name = () if block is self._title else (" ".join(block.text.split()),)
            self._read_group(block, (*headings, *name))
            return
        self._read_group(replace(block, children=later), headings)

    def _is_overall_criteria(self, block: Block) -> bool:
        if criteria_label(block.text) != "" or is_validation(block.text):
            return False
        return 0 < len(block.boxes()) < len(self._outline.root.boxes())

    def _add(self, block: Block, headings: tuple[str, ...]) -> None:
        first, _, rest = block.text.partition("\n")
        # A title may be wrapped, but a line such as "Depends on: 2" is no part of it.
        wrapped = re.split(r"(?m)^\s*[*_]*[A-Z][\w ]{0,24}[*_]*:|^\s*</", rest)[0]
        label = read_label(f"{first} {wrapped}")
        if not label.title:  # an empty box, left for the next thought
            return
        task = ParsedTask(
            line=block.start + 1,
            id=label.id,
            ordinal=label.ordinal or block.info,
            title=label.title,
            headings=headings,
        )
        own = [Block("text", 0, 0, line.strip()) for line in rest[len(wrapped) :].splitlines()]
        _read_parts(own + block.children, task, in_item=block.kind == "item")
        below = block.start + 1 + len(wrapped.splitlines())
        task.body = self._text(block, below)
        self._read_state(block, task)
        stated = (task.body, block.text, *reversed(headings))
        found = (stated_priority(text) for text in stated)
        self._priorities.append(next((each for each in found if each is not None), None))
        self._plan.tasks.append(task)
        self._blocks.append(block)

    def _read_state(self, block: Block, task: ParsedTask) -> None:
        boxes = [box for box in block.boxes() if not box.skipped or box is block.box]
        deciding = [block.box] if block.box else boxes
        task.done = all(box.done for box in deciding) and bool(deciding)
        task.tick = [Edit(b.start, b.start + len(b.mark), self._mark) for b in boxes if not b.done]
        if not deciding:
            task.done = bool(_FINISHED.search(block.text))
            task.tick = [Edit(block.offset, block.offset, f"[{self._mark}] ")]
        if block.box.skipped if block.box else (block.boxes() and not boxes):
            task.skip = "it is marked [-]"
        elif re.match(r"~~.+~~", block.text):
            task.skip = "it is struck out"

    def _text(self, block: Block, start: int) -> str:
        boxed = {each.start for each in block.walk() if each.box}
        lines = [
            BOX.sub("", line, count=1) if number in boxed else line
            for number, line in enumerate(self._outline.lines[start : block.end], start)
        ]
        return _tidy(textwrap.dedent("\n".join(lines)))

    def _context(self) -> str:
        taken = {line for block in self._blocks for line in range(block.start, block.end)}
        lines = self._outline.lines
        # A heading with nothing left beneath it says nothing, and long plans have many.
        for block in reversed([*self._outline.root.walk()][1:]):
            inside = range(block.start + 1, block.end)
            is_empty = all(n in taken or not lines[n].strip(" \t-=") for n in inside)
            if block.kind == "heading" and block is not self._title and is_empty:
                taken.update(range(block.start, block.end))
        kept = [line for number, line in enumerate(lines) if number not in taken]
        return _tidy("\n".join([self._outline.front_matter, *kept]))


def _tidy(text: str) -> str:
    lines = "\n".join(line.rstrip() for line in text.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", lines).strip("\n").removesuffix("\n\n---")


def _nested_by_number(blocks: list[Block]) -> list[Block]:
    """A box numbered 2.1 belongs to the one numbered 2, even if it is not indented."""
    nested: list[Block] = []
    prefix = None
    for block in blocks:
        label = read_label(block.text if block.kind == "item" and block.box else "")
        if prefix and label.ordinal.startswith(prefix):
            outer = nested.pop()
            block = replace(outer, end=block.end, children=[*outer.children, block])
        else:
            prefix = label.ordinal and f"{label.ordinal}."
        nested.append(block)
    return nested


def _task_headings(parent: Block, *, is_section: bool) -> set[Block]:
    """The headings right under `parent` that are tasks. The others only group tasks."""
    tasks, doubtful = set(), []
    for heading in (block for block in parent.children if block.kind == "heading"):
        label = read_label(heading.text)
        inside = [block for block in heading.walk() if block is not heading]
        if any(_names_a_task(block, label.id) for block in inside):
            continue
        if heading.box or label.is_unit or (label.id and heading.boxes()):
            tasks.add(heading)
        elif criteria_label(heading.text) is None and not is_validation(heading.text):
            parts = ParsedTask(line=0, title="")
            _read_parts(heading.children, parts, in_item=False)
            if _only_states_criteria(heading, parts):
                tasks.add(heading)
            elif any(block.box for block in heading.children) and not _is_stage(heading.text):
                doubtful.append((heading, parts))
    return tasks | _by_majority(doubtful, is_section=is_section)


def _names_a_task(block: Block, outer_id: str) -> bool:
    label = read_label(block.text)
    if block.kind == "heading":
        is_step = "step" in block.text.lower()[:8]
        return bool(block.box or (label.is_unit and not is_step) or (label.id and block.boxes()))
    return bool(block.box and label.id and not outer_id and not label.id.startswith("AC"))


def _only_states_criteria(heading: Block, parts: ParsedTask) -> bool:
    """A user story: criteria of its own, and no boxes but theirs."""
    labels = [
        block
        for block in heading.children
        if criteria_label(block.text) is not None and not is_validation(block.text)
    ]
    subsections = [b for b in heading.children if b.kind == "heading" and b not in labels]
    is_story = heading.boxes() or read_label(heading.text).id
    has_own = labels and parts.criteria and not parts.steps
    return bool(has_own and is_story and not any(block.boxes() for block in subsections))


def _is_stage(text: str) -> bool:
    """Such as "Phase 2" or "Week 1": it is counted, but in something other than tasks."""
    return bool(re.match(r"\W*[^\W\d]+ ?\d", text))


def _by_majority(siblings: list[tuple[Block, ParsedTask]], *, is_section: bool) -> set[Block]:
    """Headings side by side are of one kind. They are tasks if most show two signs of it."""
    repeats = Counter(text for _, parts in siblings for text in {s.text for s in parts.steps})
    votes = 0
    for heading, parts in siblings:
        signs = [
            is_section,  # something else does the grouping
            bool(read_label(heading.text).ordinal),
            not heading.children[0].box,  # it is described
            bool(parts.criteria),
            any(repeats[step.text] > max(1, len(siblings) / 2) for step in parts.steps),
        ]
        votes += sum(signs) >= 2
    return {heading for heading, _ in siblings} if 2 * votes > len(siblings) else set()


def _read_parts(blocks: list[Block], task: ParsedTask, *, in_item: bool) -> None:
    """Sort what stands beneath a task into its steps and its criteria."""
    under_label = False
    for block in blocks:
        stated = None if block.box or block.kind == "code" else criteria_label(block.text)
        if stated is not None:
            under_label = block.kind == "text" and not stated
            task.criteria += [stated] if stated else []
            task.criteria += [words for child in block.children for words in _criteria(child)]
        elif under_label and block.kind in ("item", "code"):
            task.criteria += _criteria(block)
        elif block.kind == "text" and under_label and not re.match(r"[*_]|.{0,30}:", block.text):
            task.criteria.append(block.text)
        else:
            under_label = False
            if block.box or (in_item and block.kind == "item" and block.text[:1] != "_"):
                task.steps.append(Step(_one_line(block), bool(block.box and block.box.done)))
            _read_parts(block.children, task, in_item=False)


def _criteria(block: Block) -> Iterator[str]:
    if block.kind == "code":
        yield from (f"passes: {command}" for command in _commands(block, sure=False))
    elif block.text and not (block.box and block.box.skipped):
        yield " ".join(_one_line(each) for each in block.walk())


def _one_line(block: Block) -> str:
    return " ".join(block.text.split())


def _commands(block: Block, *, sure: bool) -> Iterator[str]:
    """`sure` is whether the file says that these are commands, so that any program may be one."""
    for each in block.walk():
        if each.kind == "code" and each.info.strip().lower() in _SHELLS:
            found = commands_in(each.text)
            if sure or each.info or any(map(is_command, found)):
                yield from found
        elif each.kind == "item":
            spans = [span.strip() for _, span in CODE_SPAN.findall(each.text)]
            known = [span for span in spans or [each.text] if is_command(span)]
            is_alone = sure and len(spans) == 1 and re.match(r"(?:[^`:]*: *)?`", each.text)
            yield from (c for span in (spans if is_alone else known) for c in commands_in(span))
