"""What a worker on files is told."""

from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.workers.base import Brief
from iterant.workers.feedback import paragraphs


def agent_prompt(run: Run, workspace: Workspace, brief: Brief) -> str:
    situation = brief.situation(with_answer=not brief.board.on_files)
    parts = run.settings.system or "", brief.request, workspace.briefing(), situation
    return paragraphs(*parts) + "\n"
