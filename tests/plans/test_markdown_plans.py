"""Markdown plans read as their authors meant."""

import pytest

from iterant.plans import Step, parse_plan


def read(text):
    return parse_plan(text.encode(), "plan.md")


def titles(text):
    return [task.title for task in read(text).tasks]


def test_a_checklist_under_headings_that_only_group():
    plan = read(
        "# Shop\n\nUse SQLite.\n\n## 1. Storage\n- [x] Add a table\n- [ ] Add an\n  index\n\n"
        "## 2. Pages\n* [ ] List orders\n\n## Notes\n- Keep it small\n\n## Found\n<!-- here -->\n"
    )
    assert [(t.number, t.title, t.headings, t.done, t.line) for t in plan.tasks] == [
        (1, "Add a table", ("1. Storage",), True, 6),
        (2, "Add an index", ("1. Storage",), False, 7),
        (3, "List orders", ("2. Pages",), False, 11),
    ]
    assert plan.title == "Shop"
    assert plan.context == "# Shop\n\nUse SQLite.\n\n## Notes\n- Keep it small"


@pytest.mark.parametrize(
    "text",
    [
        "1. [ ] A\n2) [X] B",
        "+ [] A\n+ [~] B",
        "[ ] A\n[x] B",
        "- [ ] A\n-[ ] B",
        "- [ ] A\n        - [ ] a step\n- [ ] B",
        "• [ ] A\n•\xa0[ ] B",
        "    - [ ] A\n    - [ ] B",
        "> - [ ] A\n> - [ ] B",
        "- Backend\n\t- [ ] A\n- Frontend\n\t- [ ] B",
        "<details>\n- [ ] A\n- [ ] **B**\n</details>",
        "```markdown\n- [ ] A\n- [ ] B\n```\n",
        "---\n\nsteps:\n  - [ ] no\n---\n- [ ] A\n- [ ] B",
        "- [ ] A\n\n```\n- [ ] no <!--\n```\n- [ ] B <!-- note -->\n\n<!--\n\n- [ ] no\n-->",
        "- [ ] A\n- [x](https://example.com)\n- [P] no\n- [ ] B\n- [ ]",
        "## Design\n### Step 1: Load\nIt loads.\n## Work\n- [ ] A\n- [ ] B",
        "## Backlog\n### Frontend\n- [ ] A\n### Backend\n- [ ] B",
        "## Work\n### Phase 1\nFirst.\n- [ ] A\n### Phase 2\nThen.\n- [ ] B",
        "## Frontend\nWhat users see.\n- [ ] A\n## Backend\nThe rest.\n- [ ] B",
        "## Work\n### 1. Setup\nFirst.\n- [ ] T001 A\n### 2. Core\nThen.\n- [ ]* T002 B",
    ],
)
def test_boxes_that_are_tasks(text):
    assert titles(text) == ["A", "B"]


@pytest.mark.parametrize(
    "text",
    [
        "## Task 1: A\n- [ ] a\n- [ ] b\n## Task 2: B\n- [ ] c",
        "## Arbeit\n### 1. A\n- [ ] a\n### 2. B\n- [ ] c",
        "## 1. A\n**Files:** a.go\n- [ ] a\n## 2. B\n**Files:** b.go\n- [ ] c\n",
        "## Work\n### A\nWhy.\n- [ ] a\n### B\nWhy.\n- [ ] c",
        "## 1. A\n- [ ] a\n- [ ] Run tests\n## 2. B\n- [ ] c\n- [ ] Run tests",
        "## [ ] A\nWhy.\n## [x] B\nWhy.",
        "## Task 1 - A\nWhy.\n## Task 2 - B\nWhy.",
        "## A\n### Acceptance criteria\n- [ ] a\n## B\nDone when:\n- [ ] c",
        "## Validation Commands\n- `make`\n### Task 1: A\n- [ ] a\n### Task 2: B\n- [ ] c",
        "## Success criteria\n- [ ] fast\n### Task 1: A\n- [ ] a\n### Task 2: B\n- [ ] c",
        "- [ ] 1. A\n- [ ] 1.1 a\n  - detail\n\n- [ ] 1.2 b\n- [ ] 2. B\n  - [ ] 2.1 c",
    ],
)
def test_tasks_whose_boxes_are_steps(text):
    assert titles(text) == ["A", "B"]


def test_a_story_has_its_id_body_steps_and_criteria():
    plan = read(
        "# Shop\n## Stories\n### US-001: Export\nAs CSV.\n\n- [x] Write it\n\n"
        "**Acceptance Criteria:**\n- [ ] Has a header\n- [ ] Tests pass\n\n"
        "**Verify:**\n```sh\nnpm run e2e\n```\n## Success criteria\n- [ ] People like it\n"
    )
    (task,) = plan.tasks
    assert (task.id, task.done, task.steps) == ("US-001", False, (Step("Write it", True),))
    assert task.criteria == ("Has a header", "Tests pass", "passes: npm run e2e")
    assert task.body.startswith("As CSV.\n\n- Write it\n")
    assert "People like it" in plan.context
    assert "CSV" not in plan.context
    assert plan.warnings == (
        "plan.md, line 16: the boxes under 'Success criteria' are read as context, not as tasks.",
    )


def test_steps_are_not_criteria():
    (task,) = read("- [ ] A\n  - [ ] `make test` passes\n  - Done when: it is blue\n").tasks
    assert (task.steps, task.criteria) == ((Step("`make test` passes"),), ("it is blue",))


def test_marks():
    tasks = read("- [X] A\n- [-] B\n- [~] C\n- [ ] ~~D~~\n- [ ] E\n  - [x] e\n").tasks
    assert [task.title for task in tasks if task.done] == ["A"]
    assert [task.title for task in tasks if task.skip] == ["B", "D"]


@pytest.mark.parametrize(
    ("section", "commands"),
    [
        ("## Validation Commands\n- `make test`\n- Lint: `mine -x`", ["make test", "mine -x"]),
        ("## Validation\n- `go vet` for `main.go`\n- Look at `parse()`", ["go vet"]),
        ("## Checks\n```sh\n# all\nmake \\\n  a # quick\nmake b\n```", ["make  a", "make b"]),
        ("## Checks\n```console\n$ make\nok\n```", ["make"]),
        ("## Checks\n```sh\ncd web\nnpm test\n```", ["set -e\ncd web\nnpm test"]),
        ("**Quality gates:**\n- npm test", ["npm test"]),
        ("---\ntest_command: npm test\n---", ["npm test"]),
        ("## Validation\n```python\nassert x\n```", []),
        ("## Usage\n```sh\nnpm run deploy\n```", []),
    ],
)
def test_validation_commands(section, commands):
    plan = read(f"{section}\n\n## Work\n- [ ] A\n")
    assert (list(plan.commands), len(plan.tasks)) == (commands, 1)


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("- [ ] T001 A (depends on T002, T003)\n- [ ] T002 B\n- [ ] T003 C", "BCA"),
        (
            "## Task 1: A\n**Depends on:** Tasks 2-4\n## Task 2: B\n## Task 3: C\n## Task 4: D",
            "BCDA",
        ),
        ("1. [ ] A\n   Blocked by: 2\n2. [ ] B", "BA"),
        ("1. [ ] A depends on 2 servers and UTF-8, blocked by #7\n2. [ ] B", "AB"),
        ("## Low priority\n- [ ] A\n## High priority\n- [ ] B", "BA"),
        ("## Setup\n- [ ] A\n## Story (Priority: P1)\n- [ ] B", "AB"),
    ],
)
def test_working_order(text, order):
    assert "".join(title[0] for title in titles(text)) == order


def test_a_name_with_a_number_is_no_id():
    assert titles("- [ ] UTF-8 in\n- [ ] UTF-8 out\n- [ ] 3 tries") == [
        "UTF-8 in",
        "UTF-8 out",
        "3 tries",
    ]


def test_an_id_survives_ticking_renumbering_and_other_tasks():
    (before,) = read("## 1. Web\n- [ ] 1. Add tests").tasks
    after = read("## 1. Api\n- [ ] 1. Add tests\n## 2. Web\n- [ ] 1. New\n- [x] 2. Add tests").tasks
    assert [task.id == before.id for task in after] == [False, False, True]
