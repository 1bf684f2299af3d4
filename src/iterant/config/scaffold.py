"""The files that `iterant init` writes."""

import contextlib
import json
import os
from pathlib import Path

from iterant.config import find_config
from iterant.errors import UsageError

_EXAMPLE = "What is the date 90 days from today?"
RESEARCH = "Research and summarize the latest trends in AI agents"
_TOOLS_FILE = "agent_tools.py"
_CONFIG = """\
# Run this agent:  {command}
# Check this file: iterant validate

name: {name}

# reactive answers one request. iterative plans, acts and reflects until a goal is met.
# To switch, change this line and nothing else.
agent_type: {agent_type}

# local, or PROVIDER:NAME. A provider's key comes from its usual variable.
model: {model}
# base_url: http://localhost:8080/v1
# system: You are a careful assistant.

# Let it search and read the web: through public engines, or else your own SearXNG.
# These two count only with --config iterant.yml, so that a stranger's file cannot set them.
{web}
{searxng}

# Functions that the model may call.
tools:
  - agent_tools.py:date_after

# The folder that the agent may change, and commands that must pass before it is done.
# dir: .
# checks:
#   - python -m pytest -q

# These two sections apply when agent_type is iterative.
iterative_config:
  max_iterations: 50                    # 1 to 100
  reflection_interval: 1                # reflect after every N iterations
  require_explicit_completion: true
  timeout_minutes: 30
  completion_confidence_threshold: 0.8  # 0 to 1

memory:
  persistence: true                     # keep lessons for later runs
  max_entries: 1000
  ttl_hours: 24

# Tools from MCP servers need the mcp extra; `iterant doctor` says how to install it.
# mcp:
#   servers:
#     - name: notes
#       command: python
#       args: [notes_server.py]
"""

_TOOLS = '''\
"""The agent's tools. The model sees each function's name, types and docstring."""

from datetime import date, timedelta


def date_after(days: int = 0) -> str:
    """Give the date that is some days from today; 0 gives today."""
    return f"{date.today() + timedelta(days=days):%A %Y-%m-%d}"
'''


def require_room(folder: Path) -> None:
    # A new iterant.yml would hide an agentup.yml, which is as bad as overwriting it.
    existing = find_config(folder) or next(filter(os.path.lexists, [folder / _TOOLS_FILE]), None)
    if existing:
        raise UsageError(f"{existing} exists already; choose another folder, or move it away.")


def first_command(*, web: bool) -> str:
    if web:
        return f'iterant run --config iterant.yml "{RESEARCH}" --criterion "cites its sources"'
    return f'iterant run "{_EXAMPLE}"'


def write_project(
    folder: Path,
    *,
    name: str,
    agent_type: str,
    model: str,
    web: bool = False,
    searxng: str | None = None,
) -> list[Path]:
    """Write all of the project's files, or none."""
    if agent_type.lower() not in ("iterative", "reactive"):
        raise UsageError(f"The agent's type must be iterative or reactive, not {agent_type!r}.")
    config = _CONFIG.format(
        command=first_command(web=web),
        name=_quoted("name", name),
        agent_type=agent_type.lower(),
        model=_quoted("model", model),
        web="web: true" if web else "# web: true",
        searxng=f"searxng: {_quoted('SearXNG', searxng)}"
        if searxng
        else "# searxng: http://localhost:8888",
    )
    files = {folder / "iterant.yml": config, folder / _TOOLS_FILE: _TOOLS}
    require_room(folder)
    written: list[Path] = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            with path.open("x", encoding="utf-8") as file:
                written.append(path)
                file.write(text)
    except OSError as error:
        for path in written:
            with contextlib.suppress(OSError):
                path.unlink()
        raise UsageError(
            f"Cannot write a project in {folder} ({error.strerror}); choose another folder."
        ) from None
    return written


def _quoted(what: str, text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise UsageError(f"The agent's {what} must be one line of text, not {text!r}.")
    return json.dumps(text, ensure_ascii=False).replace("${", "$${")
