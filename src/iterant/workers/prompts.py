"""What a worker on files is told. What stays the same comes first, so that prefix caches hit."""

from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.workers import handover
from iterant.workers.base import Brief
from iterant.workers.feedback import paragraphs

# No line of a prompt starts with the label, or a worker that echoes it would be blocked.
WAY_OUT = (
    "If the task cannot be done honestly (the tests contradict it or each other, or it needs "
    "access or a decision that only the user has), do not special-case or work around a check. "
    'Stop, and end with a line that starts with "BLOCKED:" and says what you need. The user is '
    "then asked, and that is a good outcome."
)
REPORT = (
    "When you finish, the work is checked. End with a few sentences on what you changed and what "
    "you learned: if there is another attempt, it starts afresh with those."
)
DIAGNOSE = (
    'In your last message, explain the failure below in three lines: "Cause:" and what was wrong '
    'in the work, not the symptom; "Fix:" and the change that you made; "Risk:" and what that '
    'change could break, or "none".'
)
# The same cause three times asks the user, and only its author can tell however it is worded.
SAME_CAUSE = (
    'Begin the cause with "(same as #N)" if attempt N went after that very cause and came no '
    'nearer, and otherwise with "(new)".'
)


def agent_prompt(run: Run, workspace: Workspace, brief: Brief) -> str:
    situation = brief.situation(with_answer=not brief.edits_files)
    return paragraphs(run.settings.system or "", assignment(workspace, brief), situation) + "\n"


def assignment(workspace: Workspace, brief: Brief, *, afresh: bool = True) -> str:
    """The task and its rules, then what the user and earlier attempts have said.

    A worker that does not start each attempt `afresh` remembers the earlier ones itself.
    """
    if not brief.hands_over:
        return paragraphs(brief.request, workspace.briefing())
    board = brief.board
    others = (each for at, each in enumerate(board.criteria) if at not in board.on_files)
    reply_is_checked = not workspace.product and any(each.kind != "judged" for each in others)
    return paragraphs(
        brief.task,
        workspace.briefing(),
        WAY_OUT,
        REPORT if afresh and not reply_is_checked else "",
        f"{DIAGNOSE} {SAME_CAUSE}" if brief.diagnoses and not reply_is_checked else "",
        handover.dialogue(brief.questions, brief.guidance),
        handover.history(brief.earlier, brief.number) if afresh else "",
        handover.notes(brief.handover),
    )
