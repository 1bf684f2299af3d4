"""The docs' examples work."""

import re
import shlex
from pathlib import Path

import click
import pytest
from support import reference

from iterant.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("examples/**/*.md")),
]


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


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "run: make generate"


def test_the_reference_lists_every_variable():
    source = "".join(file.read_text() for file in ROOT.glob("src/**/*.py"))
    assert set(re.findall(r"\bITERANT_[A-Z_]+", source)) == set(reference.VARIABLES)
