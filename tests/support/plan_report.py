"""A plan with one of each thing that can need the user."""

from support.plan_project import PlanProject

MARKUP = "<img src=x onerror=alert(1)>"
PLAN = """\
# Order export

- [ ] T1 export the orders as CSV
- [ ] T2 asks for the server's port
- [ ] T3 breaks the build
- [ ] T4 last of all, release it (depends on T3)
"""


def night(folder, monkeypatch):
    project = PlanProject(folder, {"PLAN.md": PLAN}, monkeypatch)
    project.does(
        export="echo 'x = 1  # noqa' > export.py; echo '- [ ] Write the manual' >> PLAN.md",
        asks=f"touch half; printf 'BLOCKED: Which port? \\033[2J {MARKUP}'; exit",
        breaks="touch broken",
    )
    return project
