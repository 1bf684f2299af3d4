import pytest
from click.testing import CliRunner

from iterant.cli.app import app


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
    options = CliRunner().invoke(app, [*command.split(), "--help"]).output.partition("Options:")[2]
    listed = {line.split()[0] for line in options.splitlines() if line.startswith("  -")}
    assert "--check" in listed
    assert ("--branch" in listed) == (not refused)
    assert not listed & set(refused)
