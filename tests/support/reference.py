"""docs/reference.md, from the help texts, docstrings and field comments in the source.

`make generate` runs this module, which also writes the files of `generated`.
"""

import ast
import dataclasses
import inspect
import re
from typing import get_args

import click
from support import generated

import iterant
from iterant import config, outcome
from iterant.cli.app import app
from iterant.config.settings import Section, Settings
from iterant.options import OPTIONS

PAGE = generated.ROOT / "docs/reference.md"

# Each is read where it is needed, so the source has no list. A test holds this one to the source.
VARIABLES = {
    "ITERANT_MODEL": "The default model.",
    "ITERANT_HOME": "The folder for stored runs, snapshots and the audit log. Default: the user "
    "data folder, such as `~/.local/share/iterant`.",
    "ITERANT_STORE": "A PostgreSQL URL, to store runs there and not in SQLite.",
    "ITERANT_LEASE": "How long a silent process keeps a run before another may take it over, "
    "from 1s to 24h. Default: 60s.",
    "ITERANT_SANDBOX": "`bubblewrap` or `landlock` picks a sandbox, and `none` acts as if the "
    "machine had neither.",
    "ITERANT_STALL_SECONDS": "How long a model's server may send nothing before that counts as "
    "an outage. Default: 600.",
    "ITERANT_TOKEN": "A bearer token that `iterant serve` accepts.",
    "ITERANT_CACHE": "The folder for embedded models, which is safe to delete. Default: the user "
    "cache folder, such as `~/.cache/iterant`.",
    "ITERANT_LOCAL_CONTEXT": "The embedded model's tokens of prompt and reply. Default: 8192.",
    "ITERANT_LOCAL_PARALLEL": "How many calls it computes together, each with the memory for a "
    "whole context. Default: 1.",
    "ITERANT_LOCAL_THREADS": "Its threads. Default: one for each core.",
    "ITERANT_OUTPUT": "Set for commands: a file that holds the attempt's text.",
    "ITERANT_ITERATION": "Set for an `--agent` command: the attempt's number, from 1.",
    "ITERANT_DRAFT": "Set for an `--agent` command under `--parallel`: the draft's number, from 1.",
    "ITERANT_DRIVEN": "Set for an agent that judges, so that the Stop hook lets it stop.",
}


def page():
    sections = {
        "Commands": _commands(),
        "Options of a run": _options(),
        "The config file": _config(),
        "Environment variables": [
            _table(["Variable", "Meaning"], [(f"`{n}`", text) for n, text in VARIABLES.items()])
        ],
        "The Python API": _python(),
        "The outcome": _outcome(),
    }
    blocks = [
        "# Reference",
        "`make generate` writes this page from the source.",
        "\n".join(f"- [{title}](#{title.lower().replace(' ', '-')})" for title in sections),
    ]
    for title, section in sections.items():
        blocks += [f"## {title}", *section]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(heads, rows):
    def line(cells):
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    lines = [line(row) for row in rows]
    return "\n".join([line(heads), "|---" * len(heads) + "|", *lines]) if lines else ""


def _commands():
    declared = {(option.name, option.help) for option in OPTIONS.values()}

    def is_run_option(flag):
        return (flag.name, (flag.help or "").removesuffix(" Repeatable.")) in declared

    waiting = list(app.commands.items())
    while waiting:
        name, command = waiting.pop(0)
        waiting[:0] = [(f"{name} {n}", c) for n, c in getattr(command, "commands", {}).items()]
        context = click.Context(command, **app.context_settings)
        flags = [f for f in command.params if isinstance(f, click.Option) and not f.hidden]
        yield f"### iterant {name}"
        yield f"`{' '.join(['iterant', name, *command.collect_usage_pieces(context)])}`"
        yield " ".join(" ".join(p.split()) for p in command.help.split("\n\n") if "\b" not in p)
        if any(flag.name == "check_timeout" for flag in flags):
            shared = [flag for flag in flags if is_run_option(flag)]
            flags = [flag for flag in flags if flag not in shared and flag.name != "as_json"]
            special = [f"`{flag.opts[0]}`" for flag in shared if OPTIONS[flag.name].strategies]
            also = f", with {', '.join(special)}" if special else ""
            yield f"It takes `--json` and the common [options of a run](#options-of-a-run){also}."
        records = (flag.get_help_record(context) for flag in flags)
        yield _table(["Option", "Meaning"], [(f"`{flag}`", text) for flag, text in records])


def _options():
    def row(option):
        negation = f" / --no-{option.flag[2:]}" if option.flag and option.default is True else ""
        names = ", ".join(filter(None, (option.short_flag, option.flag)))
        flag = f"`{f'{names}{negation} {option.meta}'.strip()}`" if option.flag else ""
        in_config = "named" if option.unconfined is True else "yes" if option.config else ""
        text = option.help + (" Repeatable." if option.repeats and option.flag else "")
        return flag, f"`{option.name}`", in_config, text

    yield (
        "The keyword is the option's name in Python and in the config file. `named` marks a key "
        "that counts only in a file that you name with `--config`. `--json` prints "
        "[the outcome](#the-outcome) as one JSON document."
    )
    groups = {}
    for option in OPTIONS.values():
        groups.setdefault(tuple(sorted(option.strategies)), []).append(row(option))
    for strategies, rows in groups.items():
        yield f"### For {', '.join(strategies)}" if strategies else "### Common options"
        yield _table(["Flag", "Keyword", "In a config", "Meaning"], rows)


def _config():
    def rows(section, prefix):
        for name, field in section.model_fields.items():
            if not prefix and name in OPTIONS and OPTIONS[name].config:
                continue
            kinds = (field.annotation, *get_args(field.annotation))
            inner = next((k for k in kinds if inspect.isclass(k) and issubclass(k, Section)), None)
            if inner:
                yield from rows(inner, f"{prefix}{name}{'[]' if field.default == [] else ''}.")
                continue
            unset = field.is_required() or field.default in (None, [], {})
            default = "" if unset else f"`{field.default}`".replace("True", "true")
            yield f"`{prefix}{name}`", default, " ".join((field.description or "").split())

    yield inspect.getdoc(config)
    yield "Besides the [options of a run](#options-of-a-run), it has these keys."
    yield _table(["Key", "Default", "Meaning"], rows(Settings, ""))


def _signature(name, function):
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return f"`{name}{signature.replace(parameters=bare, return_annotation=signature.empty)}`"


def _own_doc(thing):
    """Without the one that `dataclass` makes up."""
    doc = thing.__doc__ or ""
    return "" if doc.startswith(f"{thing.__name__}(") else " ".join(doc.split())


def _python():
    def calls(module):
        things = {name: getattr(module, name) for name in module.__all__}
        rows = [
            (_signature(name, thing), _own_doc(thing))
            for name, thing in things.items()
            if inspect.isfunction(thing)
            or name in ("ScriptedModel", "IterativeReflectiveExpansion")
        ]
        return _table(["Call", "Meaning"], rows)

    yield inspect.getdoc(iterant).partition("\n\n")[2]
    yield calls(iterant)
    for module in (iterant.checks, iterant.testing):
        yield from (f"### {module.__name__}", inspect.getdoc(module), calls(module))
    events = [getattr(iterant.events, name) for name in iterant.events.__all__]
    yield from ("### iterant.events", inspect.getdoc(iterant.events))
    yield _table(
        ["Class", "Fields", "Meaning"],
        [
            (f"`{e.__name__}`", ", ".join(f"`{f[0]}`" for f in _fields(e)), _own_doc(e))
            for e in events
        ],
    )


def _fields(cls):
    """The name, type and comment of each field that the class itself declares."""
    source = inspect.getsource(cls)
    lines = source.splitlines()
    public = {field.name for field in dataclasses.fields(cls) if not field.name.startswith("_")}
    for node in ast.parse(source).body[0].body:
        if isinstance(node, ast.AnnAssign) and node.target.id in public:
            above = re.search(r"(?m)(^ *# .*\n)*\Z", "\n".join([*lines[: node.lineno - 1], ""]))[0]
            beside = lines[node.end_lineno - 1].partition("  # ")[2]
            comment = " ".join(f"{above.replace('# ', '')} {beside}".split())
            yield node.target.id, ast.unparse(node.annotation), comment


def _outcome():
    yield (
        "A Python call returns an `Outcome`, and `--json` prints the same fields. Later releases "
        "may add fields and statuses."
    )
    parts = (outcome.CriterionResult, outcome.RunWarning, outcome.Usage, outcome.Completion)
    for cls in (outcome.Outcome, *parts, outcome.Metric, outcome.TaskOutcome, iterant.BatchOutcome):
        yield from (f"### {cls.__name__}", _own_doc(cls))
        rows = [
            (f"`{name}`", f"`{re.sub(r'[A-Z][A-Za-z]+', _spelt_out, kind)}`", _sentence(comment))
            for name, kind, comment in _fields(cls)
        ]
        yield _table(["Field", "Type", "Meaning"], rows)


def _spelt_out(name):
    """An alias of a `Literal`, as its values."""
    values = get_args(getattr(outcome, name[0], None))
    return " | ".join(f'"{value}"' for value in values) or name[0]


def _sentence(comment):
    return comment and f"{comment[0].upper()}{comment[1:].removesuffix('.')}."


if __name__ == "__main__":
    generated.write()
    PAGE.write_text(page())
