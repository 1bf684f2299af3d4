"""A config file holds the options that a project always uses.

The command reads `iterant.yml`, else `agentup.yml`, from the current folder, or the file that
`--config` names. Flags beat the environment, which beats the file. Every key is optional.
`iterant init` writes a file, and `iterant validate` checks one without running anything in it.
`docs/iterant.schema.json` gives completion in editors that use the YAML language server.

```yaml
model: ${MODEL:-local}
dir: .
checks:
  - python -m pytest -q
max_cost: 2
```

`${NAME}` is an environment variable. `${NAME:default}` has a default for when it is unset, and
`${NAME:-default}` also for when it is empty. `$${NAME}` is the text itself. Commands, except
`agent`, are left for their shell to expand. Keys that start with `x-` are free to hold YAML
anchors. For goal runs, the limits in `iterative_config` beat the top-level ones.

A config cannot turn off or widen the sandbox. One that is merely found in the current folder must
keep `dir` inside that folder, and its keys that reach outside the sandbox, such as `agent`, `web`
or `judge: claude`, are left out with a notice. **A config is still a program, like a Makefile.**
Its Python tools and MCP servers run outside the sandbox, and it can send any variable to a URL of
its choice. Read a stranger's config before you run iterant in its folder.

A config that has a `holdout` or an API key is hidden from a model's file tools and from sandboxed
commands, but a copy in git's history is not. A coding agent can open the file, so for an agent keep
it outside the project and name it with `--config`, or use `--holdout`.
"""

# Finding that there is no file imports nothing.
from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from iterant.config.file import Config

FILE_NAMES = ("iterant.yml", "iterant.yaml", "agentup.yml", "agentup.yaml")


def find_config(folder: Path) -> Path | None:
    # A broken link counts as found: reporting it is better than running without its checks.
    return next((folder / name for name in FILE_NAMES if os.path.lexists(folder / name)), None)


def load_config(path: Path | None, folder: Path) -> Config | None:
    """Read the file at `path`, else the one in `folder`, if it has one."""
    usual = find_config(folder)
    chosen = usual if path is None else folder / path.expanduser()
    if chosen is None:
        return None
    from iterant.config.file import Config

    return Config.read(chosen, named_by_user=path is not None, usual=usual)
