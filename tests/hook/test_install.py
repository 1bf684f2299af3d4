"""`hook install` keeps what is there, and `uninstall` leaves no trace."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from iterant.cli.app import app
from iterant.errors import UsageError
from iterant.fronts.hook.json_text import blanked

SKILL = (Path(__file__).parents[2] / "skills/iterate/SKILL.md").read_text()
PLACES = {
    "claude": (".claude/settings.json", "Stop", ".claude/skills"),
    "codex": (".codex/hooks.json", "Stop", ".agents/skills"),
    "gemini": (".gemini/settings.json", "AfterAgent", ".gemini/skills"),
    "cursor": (".cursor/hooks.json", "stop", ".cursor/skills"),
}
THEIRS = {"hooks": [{"type": "command", "command": "say 'fertig ü' // now"}]}
USUAL = json.dumps({"model": "a", "hooks": {"AfterAgent": [THEIRS]}}, indent=4, ensure_ascii=False)
SAVED = {
    "usual": USUAL + "\n",
    "windows": "\ufeff" + USUAL.replace("\n", "\r\n"),
    "one line": '{"hooks":{"AfterAgent":[],"BeforeTool":[]}}',
    "comments": '// mine\n{\n\t"a": [1, 2] /* } */ // "hooks": {\n}\n',
    "only a comment": "// mine",
    "no hooks": '{"hooks": { }}',
    "empty object": "{\n}\n",
    "empty": "",
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def hook(*arguments):
    return CliRunner().invoke(app, ["hook", *arguments], catch_exceptions=False).output


def save(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())
    return file


def load(file):
    return json.loads(blanked(file.read_text()))


@pytest.mark.parametrize("agent", PLACES)
def test_a_new_project_gets_hook_and_skill_once_and_is_left_empty(root, agent):
    file, event, skills = PLACES[agent]
    hook("install", agent)
    assert hook("install", agent).count("already") == 2
    [entry] = load(root / file)["hooks"][event]
    [entry] = entry.get("hooks", [entry])
    assert entry["command"] == "iterant hook stop || exit 1"
    assert entry["timeout"] == (3_600_000 if agent == "gemini" else 3600)
    assert load(root / file).get("version") == (1 if agent == "cursor" else None)
    assert (root / skills / "iterate/SKILL.md").read_text() == SKILL
    hook("uninstall", agent)
    assert list(root.iterdir()) == []
    assert "Nothing of iterant's" in hook("uninstall", agent)


@pytest.mark.parametrize("form", SAVED)
def test_settings_as_people_save_them_come_back_byte_for_byte(root, form):
    file = save(root / ".gemini/settings.json", SAVED[form])
    hook("install", "gemini")
    assert load(file)["hooks"]["AfterAgent"][-1]["hooks"][0]["name"] == "iterant"
    if form == "windows":
        assert b"\n" not in file.read_bytes().replace(b"\r\n", b"")
        assert load(file)["hooks"]["AfterAgent"][0] == THEIRS
    hook("uninstall", "gemini")
    assert file.read_bytes() == SAVED[form].encode()


@pytest.mark.parametrize("form", ["usual", "windows", "comments"])
def test_a_teammate_uninstalls_just_as_cleanly(root, iterant_home, form):
    file = save(root / ".gemini/settings.json", SAVED[form])
    hook("install", "gemini")
    shutil.rmtree(iterant_home)
    hook("uninstall", "gemini")
    assert file.read_bytes() == SAVED[form].encode()
    assert list(file.parent.iterdir()) == [file]


def test_what_was_added_since_stays(root):
    hook("install", "claude")
    file, skill = root / ".claude/settings.json", root / ".claude/skills/iterate/SKILL.md"
    edited = load(file) | {"model": "b"}
    edited["hooks"]["Stop"][0]["hooks"] += THEIRS["hooks"]
    save(file, json.dumps(edited))
    save(skill, SKILL + "Be brief.\n")
    assert f"Left {skill}" in hook("install", "claude")
    assert f"Left {skill}" in hook("uninstall", "claude")
    assert load(file) == {"hooks": {"Stop": [THEIRS]}, "model": "b"}
    assert skill.read_text().endswith("Be brief.\n")


def test_a_link_stays_a_link_to_a_private_file(root):
    target = save(root / "dotfiles/claude.json", USUAL)
    target.chmod(0o600)
    (root / ".claude").mkdir()
    (link := root / ".claude/settings.json").symlink_to(target)
    hook("install", "claude")
    assert link.is_symlink() and "Stop" in load(target)["hooks"]
    assert target.stat().st_mode & 0o777 == 0o600
    hook("uninstall", "claude")
    assert link.is_symlink() and target.read_text() == USUAL


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b'{"a": 1,}', "not valid JSON"),
        (b"{} // mine", "has comments"),
        (b"[]", "must hold an object"),
        (b'{"hooks": {"Stop": {}}}', '"Stop" must hold a list'),
        ("{}".encode("utf-16"), "not in UTF-8"),
    ],
)
def test_settings_that_the_agent_cannot_read_are_refused_untouched(root, saved, cause):
    file = save(root / ".claude/settings.json", "")
    file.write_bytes(saved)
    with pytest.raises(UsageError, match=cause):
        hook("install", "claude")
    assert file.read_bytes() == saved
    assert list(file.parent.iterdir()) == [file]
