import re
import shlex

import click
import pytest
from click.testing import CliRunner

from iterant.cli import sections
from iterant.cli.app import app

COMMANDS = dict(app.commands)
for group in ("hook", "memory"):
    COMMANDS |= {f"{group} {name}": each for name, each in app.commands[group].commands.items()}


def help_of(command):
    return CliRunner().invoke(app, [*command.split(), "--help"], terminal_width=80).output


def headings(command):
    """The commands or long flags that stand under each heading."""
    found = re.findall(r"(?m)^(\w.*):\n((?:  .*\n)+)", help_of(command))
    return {title: re.findall(r"(?m)^  (?:-\w, )?([\w-]+)", rows) for title, rows in found}


def test_every_command_stands_under_one_job():
    jobs = headings("")
    assert list(jobs) == ["Options", *sections.COMMANDS]
    assert sorted(name for job in sections.COMMANDS for name in jobs[job]) == sorted(app.commands)
    assert jobs["Get work done"][0] == "iterate"
    assert "..." not in help_of("").partition("Get work done")[2]


def test_options_are_grouped_by_job_with_the_commands_own_first():
    found = headings("plan")
    assert next(iter(found.items())) == ("Options of plan", ["--dry-run", "--answer", "--report"])
    assert "--check" in found["What counts as done"]
    assert "--max-cost" in found["Limits"]
    flags = {flag for each in COMMANDS.values() for option in each.params for flag in option.opts}
    assert set(" ".join(sections.OPTIONS.values()).split()) - flags == {"--help"}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_lists_each_option_once(command):
    options = [each for each in COMMANDS[command].params if isinstance(each, click.Option)]
    shown = [max(each.opts, key=len) for each in options if not each.hidden]
    listed = [name for names in headings(command).values() for name in names if name[0] == "-"]
    assert sorted(listed) == sorted([*shown, "--help"])


# Only an agent calls `hook stop`.
@pytest.mark.parametrize("command", ["", *(name for name in COMMANDS if name != "hook stop")])
def test_help_has_examples_that_parse(command):
    block = re.search(r"(?m)^  Examples?:\n((?:    .*\n)+)", help_of(command))[1]
    assert max(map(len, block.splitlines())) <= 80
    for example in block.replace("\\\n", "").splitlines():
        assert example.strip().startswith(f"iterant {command}")
        words = shlex.split(re.sub(r" [<>] \S+$", "", example))[1:]
        length = 2 if " ".join(words[:2]) in COMMANDS else 1
        name = " ".join(words[:length])
        COMMANDS[name].make_context(name, words[length:], **app.context_settings)


@pytest.mark.parametrize(
    ("command", "refused"),
    [
        *((name, ["--branch"]) for name in ("serve", "ui", "batch")),
        ("mcp", ["--branch", "--approve"]),
        ("hook start", ["--branch", "--parallel", "--max-cost", "--agent"]),
        ("plan", []),
    ],
)
def test_help_lists_only_what_a_command_takes(command, refused):
    listed = {name for names in headings(command).values() for name in names}
    assert "--check" in listed
    assert ("--branch" in listed) == (not refused)
    assert not listed & set(refused)
