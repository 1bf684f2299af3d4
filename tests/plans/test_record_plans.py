"""JSON and YAML plans, and the errors of every format."""

import json

import pytest
from support.batches import run_batch

from iterant import UsageError
from iterant.plans import Step, parse_plan, read_plan


def read(data, name="prd.json"):
    return parse_plan((data if isinstance(data, str) else json.dumps(data)).encode(), name)


def test_user_stories():
    story = {"title": "Export", "description": "As CSV.", "acceptanceCriteria": ["Has a header"]}
    stories = [
        {"id": "US-1", **story, "priority": 2, "passes": False, "notes": ""},
        {"id": "US-2", "title": "Import", "priority": 1, "passes": True, "status": "todo"},
    ]
    plan = read(
        {"project": "Shop", "features": ["Fast"], "qualityGates": ["npm test", "Looks good"]}
        | {"userStories": stories}
    )
    assert [(t.number, t.id, t.done) for t in plan.tasks] == [(1, "US-2", True), (2, "US-1", False)]
    assert plan.tasks[1].criteria == ("Has a header",)
    assert plan.tasks[1].body == "As CSV.\nacceptanceCriteria:\n- Has a header"
    assert (plan.title, plan.commands) == ("Shop", ("npm test",))
    assert "Fast" in plan.context
    assert "CSV" not in plan.context


def test_a_bare_array_without_ids_or_titles():
    record = {"category": "Bug", "description": "Mend paths. They are long.", "steps": ["Look"]}
    (task,) = read([record | {"started": True, "complete": False}]).tasks
    assert (task.title, task.headings, task.criteria) == ("Mend paths.", ("Bug",), ())
    assert (task.steps, task.done) == ((Step("Look"),), False)
    assert "They are long." in task.body
    assert read([{"description": "New"}, record | {"complete": True}]).tasks[1].id == task.id


def test_task_master():
    tasks = [
        {"id": 1, "title": "A", "status": "pending", "dependencies": ["2.1"]},
        {"id": 2, "title": "B", "subtasks": [{"id": 1, "title": "b", "status": "done"}]},
        {"id": 3, "title": "C", "status": "deferred"},
    ]
    plan = read({"other": {"tasks": tasks[2:]}, "master": {"tasks": tasks}})
    assert [(t.id, t.depends_on, t.skip) for t in plan.tasks] == [
        ("2", (), ""),
        ("1", ("2",), ""),
        ("3", (), "its status is deferred"),
    ]
    assert plan.tasks[0].steps == (Step("b", True),)
    assert "'other' are not read" in plan.warnings[0]


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("- A\n- B", "AB"),
        ("tasks:\n  a: {title: A, depends_on: b}\n  b: {title: B}", "BA"),
        ("phases:\n- name: One\n  tasks: [{name: A}]\n- name: Two\n  tasks: [{name: B}]", "AB"),
        ("- {title: A, priority: low}\n- {title: B}\n- {title: C, priority: High}", "CBA"),
        ("- {title: A}\n- {title: B, priority: P10}\n- {title: C, priority: 9}", "CBA"),
        ("- {title: A, priority: 2}\n- {title: B, priority: 1, needs: [C]}\n- title: C", "CBA"),
    ],
)
def test_yaml_in_working_order(text, order):
    assert "".join(task.title for task in read(text, "tasks.yaml").tasks) == order


def test_a_tasks_own_commands_are_criteria():
    text = "- title: A\n  verify: |\n    grep -c a b |\n    sort\n  validation: It is blue\n"
    assert read(text, "t.yml").tasks[0].criteria == ("passes: grep -c a b | sort", "It is blue")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.md", "# Notes\n- one\n```\n- [ ] no\n```", "line 1: no tasks"),
        ("a.json", "", "line 1: no tasks"),
        ("a.json", '{"name": "shop", "scripts": {}}', "line 1: no tasks"),
        ("a.yml", "tasks: []", "line 1: no tasks"),
        ("a.md", "- [ ] T01 A\n\n- [ ] T01 B", "line 3: the id 'T01' is also on line 1"),
        ("a.md", "- [ ] T01 A\n- [ ] T02 B (depends on T09)", "line 2: .*'T09', which names no"),
        (
            "a.yml",
            "- Z\n- {id: a, title: A, deps: [b]}\n- {id: b, title: B, deps: [a]}",
            r"line 2: .*cycle through a \(line 2\), b \(line 3\)",
        ),
        ("a.yml", "- {id: a, title: A, deps: [a]}", "line 1: .*cycle"),
        ("a.json", '[\n{"title": "A"}\n{"title": "B"}]', "line 3: this is not valid JSON"),
        ("a.json", '[\n{"title": "A', "line 2: this is not valid JSON"),
        ("a.yml", "tasks:\n- title: A\n b: [", "line 3: this is not valid YAML"),
        ("a.yml", "- title: A\n- id: 2", "line 2: this task has no title"),
        ("a.yml", "- title: A\n  priority: soon", "line 2: the priority 'soon'"),
        ("a.yml", "- {title: A, done: &n no}\n- {title: B, done: *n}", "line 1: an anchor"),
        pytest.param("a.json", "[" * 100_000, "line 1: it is nested", id="deep"),
        pytest.param("a.md", "- [ ] A\n" * 2001, "line 2001: it has over 2,000", id="many"),
        pytest.param("a.md", "\n" * 30_000, "line 20001: it has over 20,000", id="long"),
    ],
)
def test_errors_name_the_file_and_line(name, text, message):
    with pytest.raises(UsageError, match=f"^{name}, {message}"):
        read(text, name)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.md").open("wb") as file:
        file.truncate(50_000_000_000)
    with pytest.raises(UsageError, match="over the limit of 1,000,000 bytes"):
        read_plan(tmp_path / "a.md")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("TODO.md", "# Work\n- [ ] A\n"),
        ("prd.json", json.dumps({"userStories": [{"title": "A", "passes": False}]}, indent=2)),
        ("prd.json", json.dumps([{"description": "A", "steps": ["a"]}])),
        ("tasks.yaml", "tasks:\n  - title: A\n    completed: false\n"),
    ],
)
def test_batch_points_a_plan_to_plan(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match=f"{name} is a plan.*: iterant plan .*{name}"):
        run_batch(tmp_path / name, tmp_path / "out.jsonl")


def test_batch_reads_what_it_can_run_though_it_could_be_a_plan(tmp_path):
    path = tmp_path / "rows.json"
    for number, (key, template) in enumerate([("task", None), ("title", "Say {title}")]):
        path.write_text(json.dumps([{key: "bread", "done": False}]))
        out = tmp_path / f"{number}.jsonl"
        assert len(run_batch(path, out, strategy="ask", template=template)[1]) == 1
    path.write_text(json.dumps([{"name": "rye"}]))
    with pytest.raises(UsageError, match="give --template"):
        run_batch(path, tmp_path / "out.jsonl")
