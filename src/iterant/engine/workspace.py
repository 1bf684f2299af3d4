"""Where a run works: its folder, its tools and its referee."""

from collections.abc import Sequence

from iterant.checks.base import Criterion
from iterant.checks.criteria import tests_criterion
from iterant.engine.commands import Commands
from iterant.engine.files import Files
from iterant.engine.referee import Referee
from iterant.engine.run import Run
from iterant.engine.toolbox import Toolbox
from iterant.tools.base import Tool


class Workspace:
    def __init__(self, run: Run, files: Files | None, tools: Sequence[Tool]) -> None:
        self.files = files
        self.commands = Commands(run, files)
        self.tools = Toolbox(run, files, self.commands, tools)
        self.referee = Referee(run, files, self.commands)

    def test_criterion(self) -> Criterion | None:
        """That the workspace's own tests pass, if it has any."""
        return tests_criterion(self.files.root) if self.files else None
