"""Ticking a task changes that task and no other byte."""

import json
import random
from dataclasses import replace

import pytest
import yaml

from iterant import UsageError
from iterant.plans import Changes, compare, marked, parse_plan


def tick(content, name, index=0):
    return marked(content, parse_plan(content, name).tasks[index])


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("md", "- [« |x»] Café [ ]\n\t- [«~|x»] a\n\t- [-] b\n- [ ] B"),
        ("md", "* [«|X»] A\n* [X] B\n"),
        ("md", "## Task 1: A\n- [x] a\n- [« |x»] b\n```\n- [ ] c\n```\n## Task 2: B\n- [ ] b\n"),
        ("md", "## «|[x] »Task 1: A\n## Task 2: B\n"),
        ("json", '[ // née\n{"title": "A", "passes" : «false|true», "status": "«todo|done»",},]'),
        ("json", '[{"title":"A","status":"«open|completed»"},{"title":"B","status":"completed"}]'),
        ("json", '{"userStories": [{\n\t"title": "A"«|,\n\t"passes": true»\n}]}'),
        ("json", '[{"title":"A"«|,"complete":true»},{"title":"B","complete":false}]'),
        ("json", '[{"title": "A", «|"done": true, »"steps": ["a"]}]'),
        ("json", '[{"name": "A", "done": «null|true», "steps": [{"name": "a", "done": «0|1»}]}]'),
        ("json", '[«"A"|{"title": "A", "done": true}», "B"]'),
        ("yml", "tasks:\n  - title: Café # so\n    completed: «No|Yes» # yet\n"),
        ("yml", "- title: A\n  status: '«TODO|DONE»'\n"),
        ("yml", "- title: A\n  done:«| true»\n- B"),
        ("yml", "- title: A # so«|\n  done: true»\n  notes: |\n    a\n- B"),
        ("yml", "- «|done: true\n  »title: >\n    A\n"),
        ("yml", "- «A|title: A\n  done: true»\n- B"),
        ("yml", "base: &b {done: false}\ntasks:\n- <<: *b\n  title: A«|\n  done: true»\n"),
        ("yml", "```yaml\n- {title: A«|, done: true»}\n```\n"),
    ],
)
@pytest.mark.parametrize(
    ("encoding", "end"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")],
)
def test_only_these_bytes_change(name, template, encoding, end):
    if "\n" not in side(template, 0):
        template += "\n"
    before, after = (side(template, n).replace("\n", end).encode(encoding) for n in (0, 1))
    assert tick(before, f"plan.{name}") == after
    assert parse_plan(after, f"plan.{name}").tasks[0].done
    assert tick(after, f"plan.{name}") == after


def side(template, number):
    """«before|after»"""
    first, *rest = template.split("«")
    pairs = (part.split("»") for part in rest)
    return first + "".join(both.split("|")[number] + tail for both, tail in pairs)


def test_stray_bytes_and_mixed_line_ends_stay():
    content = "- [x] éé".encode() + b"\xff\r\r\n- [x] B\r- [ ] C\r\n- [ ] D\n\x1a"
    assert tick(content, "a.md", 2) == content.replace(b"[ ] C", b"[x] C")


def random_plan(rng):
    def words():
        pool = ["add", "Café", "日本", "😀", "`a [ ] b`", '"q"', "a: b", "#1", "false", "\\"]
        return "Do " + " ".join(rng.choices(pool, k=rng.randint(0, 2)))

    count, name = rng.randint(1, 6), rng.choice(["a.md", "a.json", "a.yml"])
    if name == "a.md":
        lines, headed, bullet = ["# Plan", "Notes."], rng.random() < 0.5, rng.choice("-*+")
        for number in range(count):
            own = f"### Task {number}:" if headed else f"{bullet} [{rng.choice(' x~')}]"
            lines += [f"{own} {words()}", *rng.choice([[], [""], ["  <!-- - [ ] no -->"]])]
            lines += [f"  - [{rng.choice(' X~')}] {words()}" for _ in range(rng.randint(0, 2))]
        return name, "\n".join(lines)
    key, values = rng.choice([("passes", [True, False, None]), ("status", ["done", "open"])])
    records = []
    for _ in range(count):
        steps = [{"title": words(), key: rng.choice(values)}, words()]
        optional = [(key, rng.choice(values)), ("priority", rng.randint(1, 3)), ("steps", steps)]
        pairs = [("title", words()), *rng.sample(optional, rng.randint(0, 3))]
        records.append(dict(rng.sample(pairs, len(pairs))) if rng.random() < 0.9 else words())
    data = rng.choice([records, {"name": "Shop", "tasks": records}])
    if name == "a.json":
        return name, json.dumps(data, indent=rng.choice([None, 2, "\t"]))
    style = rng.choice([True, False, None])
    return name, yaml.safe_dump(data, default_flow_style=style, sort_keys=False, allow_unicode=True)


def test_reading_after_marking_differs_only_in_that_task_being_done():
    def untracked(task):
        return replace(task, line=0, done=False, steps=[step.text for step in task.steps])

    for seed in range(200):
        rng = random.Random(seed)
        name, text = random_plan(rng)
        encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16"])
        content = text.replace("\n", rng.choice(["\n", "\r\n"])).encode(encoding)
        before = parse_plan(content, name)
        chosen = rng.choice(before.tasks)
        ticked = marked(content, chosen)
        after = parse_plan(ticked, name)
        assert replace(after, tasks=()) == replace(before, tasks=()), seed
        for old, new in zip(before.tasks, after.tasks, strict=True):
            assert untracked(old) == untracked(new), seed
            assert new.done if old is chosen else (new.done, new.steps) == (old.done, old.steps)
        assert compare(content, ticked, name) == Changes(() if chosen.done else (chosen.id,))
        if name != "a.md":  # other programs still read it
            (json.loads if name == "a.json" else yaml.safe_load)(ticked.decode(encoding))


def test_a_task_is_found_after_the_user_edits_the_file():
    (task,) = parse_plan(b"## Now\n- [ ] A\n", "a.md").tasks
    assert marked(b"- [ ] B\n## Now\n- [ ] A\n", task) == b"- [ ] B\n## Now\n- [x] A\n"
    with pytest.raises(UsageError, match="no longer has the task 'A'"):
        marked(b"## Now\n- [ ] B\n", task)


def test_a_task_that_is_gone_is_not_mistaken_for_its_namesake():
    web, api = b"## Web\n- [ ] Add tests\n", b"## Api\n- [ ] Add tests\n"
    with pytest.raises(UsageError, match="no longer has"):
        marked(api, parse_plan(web + api, "a.md").tasks[0])


def test_what_a_worker_did_to_the_file():
    ours = b"## Now\n- [ ] A\n- [ ] B\n- [ ] C\n- [x] D\n"
    theirs = b"## Now\n- [x] B\n- [ ] New\n## Done\n- [x] A\n- [x] D\n"
    a, b, c, _ = (task.id for task in parse_plan(ours, "a.md").tasks)
    assert compare(ours, theirs, "a.md") == Changes((a, b), ("New",), (c,))
    assert "not valid JSON" in compare(b'["A"]', b'["A"', "a.json").problem
