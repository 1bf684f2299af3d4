"""A rule that is meant for a file is never met by the worker's reply."""

import pytest

import iterant
from iterant.checks.phrases import read_rule
from iterant.task.subject import REPLY, Facts, Subject, subject_of

FILES = ["README.md", "CHANGELOG.md", "cli.py", "notes.txt", "old.md", "docs/guide.md", "sales.csv"]
MIT, SHORT = 'contains "MIT"', "under 50 words"

# The task, and the file that its rule is for.
FOR_A_FILE = """\
Please update README.md with the licence -> README.md
Could you add the licence to README.md? -> README.md
Can you mention the licence in README.md? -> README.md
README.md needs the licence -> README.md
README.md should state the licence -> README.md
I want the licence in `README.md` -> README.md
Make sure that README.md names the licence -> README.md
Make README.md name the licence -> README.md
Document the licence in docs/guide.md -> docs/guide.md
Mention the licence in guide.md -> docs/guide.md
Drop the old terms from README.md -> README.md
Bring ./README.md up to date -> README.md
Update the readme with the licence -> README.md
Note the new licence in the changelog -> CHANGELOG.md
Write the licence in README.md -> README.md
Read notes.txt and update README.md -> README.md
Update README.md and tell me what you did -> README.md
Create the file LICENSE -> LICENSE
We need a LICENSE -> LICENSE
Create a Dockerfile with a licence label -> Dockerfile
Create the file TERMS -> TERMS
Summarise README.md in summary.md -> summary.md
Summarise README.md in old.md -> old.md
Describe the project in about.md -> about.md
Translate README.md into README.de.md -> README.de.md
Write a poem to poem.txt -> poem.txt
Write a summary of notes.txt in summary.md -> summary.md
Add the licence header to cli.py -> cli.py
Make the intro of README.md mention the licence -> README.md
Write a new version of README.md -> README.md
Say in README.md that it is MIT -> README.md
List the licence in README.md -> README.md
Review README.md and tidy it -> README.md
Translate README.md in place -> README.md
Kannst du README.md aktualisieren? -> README.md
Aktualisiere README.md mit der Lizenz -> README.md
Fasse README.md in kurz.md zusammen -> kurz.md
Ajoute la licence à README.md -> README.md
Crea el archivo LICENSE -> LICENSE
Добавь лицензию в README.md -> README.md
README.mdにライセンスを追加して -> README.md
创建summary.md文件 -> summary.md"""

FOR_THE_REPLY = """\
What licence does README.md state?
Which licence is named in README.md
Does README.md name a licence?
Can you tell me the licence in README.md?
Write a tagline based on README.md
Write a summary of README.md
Write release notes from the entries in CHANGELOG.md
Draft a post about notes.txt
Using README.md, write a tagline
Read notes.txt and write a haiku
Is there a licence in README.md
Write a file parser
Summarise README.md
Summarise the changes in CHANGELOG.md
Please explain what cli.py does
List the headings of docs/guide.md
Sum the amounts in sales.csv
Compare README.md and old.md
Translate notes.txt to French
Fix the bug in cli.py and explain the cause
Explain what package.json is for
Write a tagline for a Node.js shop
Write a bakery tagline
fix the date parser
Tighten up README.md. Reply only.
Welche Lizenz nennt README.md?
Fasse README.md zusammen
README.mdのライセンスは何ですか？
README.mdを要約して"""


def subject(task, rule=MIT, changed=()):
    facts = Facts(FILES, changed, lambda path: path in (*FILES, *changed))
    return subject_of(read_rule(rule).spec, task, facts)


@pytest.mark.parametrize(("task", "path"), [row.split(" -> ") for row in FOR_A_FILE.splitlines()])
def test_a_rule_for_a_file_is_held_to_it_whether_or_not_it_was_written(task, path):
    assert path in subject(task).files
    written = subject(task, changed=[path, "scratch.log"])
    assert (written.files, written.reply) == ((path,), False)


@pytest.mark.parametrize("task", FOR_THE_REPLY.splitlines())
@pytest.mark.parametrize("rule", [MIT, SHORT])
def test_a_question_or_a_text_drawn_from_a_file_is_judged_by_the_reply(task, rule):
    assert subject(task, rule) == subject(task, rule, ["scratch.log"]) == REPLY


@pytest.mark.parametrize("changed", [[], ["cli.py"]])
@pytest.mark.parametrize("rule", [SHORT, "2 sentences", "valid JSON"])
def test_a_rule_that_cannot_be_about_code_is_for_the_reply(rule, changed):
    assert subject("Add a flag to cli.py", rule, changed) == REPLY


def test_an_unclear_task_is_held_to_both_until_the_file_changes():
    task = "List the headings in docs/guide.md"
    assert subject(task) == Subject(("docs/guide.md",), reply=True)
    assert subject(task, SHORT) == REPLY


def test_files_that_the_task_does_not_name_are_known_by_what_changed():
    task = "Add the licence to the docs"
    assert subject(task) == Subject()
    assert subject(task, changed=["docs/guide.md"]) == Subject(("docs/guide.md",))


def test_changing_the_source_does_not_stand_in_for_the_file_that_was_asked_for():
    task = "Summarise README.md in summary.md"
    assert subject(task, changed=["README.md"]).files == ("summary.md",)


@pytest.mark.parametrize(
    ("task", "path", "expected"),
    [
        ("Please update README.md with the licence", "README.md", "README.md: "),
        ("Create the file LICENSE", "LICENSE", "there is no file LICENSE"),
        ("Summarise README.md in summary.md", "summary.md", "there is no file summary.md"),
        ("Aktualisiere README.md mit der Lizenz", "README.md", "README.md: "),
        ("Create a licence file", "COPYING", "the task asks for a file"),
    ],
)
def test_a_run_is_done_by_the_file_and_not_by_the_reply(tmp_path, task, path, expected):
    (tmp_path / "README.md").write_text("A parser.\n")
    options = {"criteria": [MIT], "dir": tmp_path, "max_iterations": 1}
    idle = iterant.iterate(task, agent="echo I could not add MIT", **options)
    assert idle.status == "max_iterations"
    assert idle.criteria[0].evidence.startswith(expected)
    assert 'end the task with "Reply only."' in idle.criteria[0].evidence
    assert iterant.iterate(task, agent=f"echo MIT >> {path}; echo Done", **options).verified


def test_an_exact_fix_to_the_reply_does_not_pass_for_the_file(tmp_path):
    (tmp_path / "notes.txt").write_text("SHOUTING\n")
    options = {"criteria": ["all lowercase"], "dir": tmp_path, "max_iterations": 1}
    assert not iterant.iterate("Tone notes.txt down", agent="echo I Cannot", **options).verified
    assert iterant.iterate("What is in notes.txt?", agent="echo A Shout", **options).verified


def test_a_function_gets_the_reply(tmp_path):
    outcome = iterant.iterate(
        "Create the file LICENSE",
        criteria=[lambda text: text == "Done"],
        agent="echo MIT > LICENSE; echo Done",
        dir=tmp_path,
    )
    assert outcome.verified


@pytest.mark.parametrize("path", ["index.html", "logo.svg", "sales.csv"])
def test_a_format_is_asked_only_of_a_file_of_that_format(path):
    changed = ["index.html", "logo.svg", "sales.csv"]
    rule = read_rule(f"valid {path.partition('.')[2].replace('svg', 'xml')}").spec
    facts = Facts(before=changed, changed=changed, exists=changed.__contains__)
    assert subject_of(rule, "Update index.html, logo.svg and sales.csv", facts) == Subject((path,))
