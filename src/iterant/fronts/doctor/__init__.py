"""What a run would find on this machine, and the remedy for what it would lack.

Nothing here downloads, calls a provider, opens the store, or starts an agent or a project's
command. The only programs that run are `git --version` and the sandbox's empty trial command.
"""

from pathlib import Path

from iterant.fronts.doctor import machine, project, workers
from iterant.fronts.doctor.finding import Finding

__all__ = ["Finding", "examine"]


def examine(folder: Path) -> list[Finding]:
    config, about_config = project.read_config(folder)
    agents = workers.agents()
    return [
        machine.installation(),
        machine.git(),
        machine.sandbox(),
        machine.store(),
        workers.keys(),
        agents,
        workers.model(config, has_agent=agents.status == "ok"),
        workers.embedded_model(),
        *about_config,
        project.tests(folder),
        machine.other_extras(),
    ]
