"""The docs' examples work. `make generate` runs this file to write what is generated."""

import re
import shlex
from pathlib import Path

import click
import pytest
from support import generated

from iterant.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("examples/**/*.md")),
]
REFERENCE = ROOT / "docs" / "cli.md"


def blocks(language):
    return [
        pytest.param(block, id=f"{page.relative_to(ROOT)}:{number}")
        for page in PAGES
        for number, block in enumerate(
            re.findall(rf"(?ms)^```{language}\n(.*?)^```$", page.read_text()), 1
        )
    ]


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(code, tmp_path, monkeypatch):
    from support.chat_server import ChatServer

    monkeypatch.chdir(tmp_path)
    # For the examples that name no model, as a reader's own would not.
    with ChatServer(lambda body: "Good bread each day") as server:
        monkeypatch.setenv("ITERANT_MODEL", "openai:scripted")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        exec(compile(code, "example", "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize("script", [b for b in blocks("sh") if "iterant " in b.values[0]])
def test_commands_parse(script):
    for line in re.findall(r"(?m)^(?:\w+=\S+ )*iterant (.+)", script.replace("\\\n", " ")):
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        name, *words = lexer
        end = next(
            (at for at, word in enumerate(words) if word in ("|", ">", "<", "&", "&&")), None
        )
        command, arguments = app.commands[name], words[:end]
        if isinstance(command, click.Group) and arguments and arguments[0] in command.commands:
            command = command.commands[arguments.pop(0)]
        # A command keeps the help option that it first makes, so it must get the real names.
        command.make_context(name, arguments, **app.context_settings)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```$|`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_the_command_reference_is_current():
    assert REFERENCE.read_text() == reference(), "run: make generate"


def reference():
    def rows(command):
        context = click.Context(command, **app.context_settings)
        options = (each for each in command.params if isinstance(each, click.Option))
        records = filter(None, (option.get_help_record(context) for option in options))
        return [
            f"| `{flag}` | {text} |".replace("|f", r"\|f").replace("|a", r"\|a")
            for flag, text in records
        ]

    def table(lines):
        return ["", "| Option | Meaning |", "|---|---|", *lines] if lines else []

    shared = [row for row in rows(app.commands["ask"]) if row in rows(app.commands["explore"])]
    lines = ["# Commands", "", "## Options of every command that starts runs", *table(shared)]
    waiting = list(app.commands.items())
    while waiting:
        name, command = waiting.pop(0)
        waiting[:0] = [(f"{name} {n}", c) for n, c in getattr(command, "commands", {}).items()]
        usage = " ".join(
            [
                "iterant",
                name,
                *command.collect_usage_pieces(click.Context(command, **app.context_settings)),
            ]
        )
        paragraphs = [" ".join(p.split()) for p in command.help.split("\n\n") if "\b" not in p]
        own, starts_runs = rows(command), len(set(rows(command)) & set(shared)) > 20
        lines += ["", f"## {name}", "", f"`{usage}`", "", " ".join(paragraphs)]
        lines += table([row for row in own if not (starts_runs and row in shared)])
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    generated.write()
    REFERENCE.write_text(reference())
