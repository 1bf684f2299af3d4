"""The map of the repository and its instructions, with which a model's work starts."""

import pytest

import iterant
from iterant.testing import ScriptedModel, tool_call


def put(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def prompts(root, replies=("Nothing to do.",), *, small=False, **options):
    model = ScriptedModel(replies, small=small)
    options = {"checks": "test -e done", "max_iterations": 1} | options
    iterant.iterate("Finish it", dir=root, model=model, **options)
    return model.prompts


def test_the_map_has_the_files_but_no_ignored_or_secret_one(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "k3y-0123456789")
    files = ["src/main/java/App.java", "README.md", "build/out.o", ".env", "web/.env.local"]
    put(tmp_path, dict.fromkeys(files, "x") | {".gitignore": "build/\n"})
    put(tmp_path, {"AGENTS.md": "Use tabs. k3y-0123456789", "CLAUDE.md": "@AGENTS.md"})
    put(tmp_path, {"api/AGENTS.md": "Only for the API."})
    (prompt,) = prompts(tmp_path)
    assert "\nsrc/main/java/: App.java\n" in prompt and "README.md" in prompt
    assert "Use tabs. [redacted]" in prompt and "read: api/AGENTS.md" in prompt
    assert not [word for word in ("out.o", ".env", "@AGENTS", "Only for") if word in prompt]


def test_a_large_repository_costs_no_more_than_a_fixed_size(tmp_path):
    (empty,) = prompts(tmp_path)
    put(tmp_path, {f"part{a}/module_{b}.py": "" for a in range(40) for b in range(40)})
    put(tmp_path, {"CLAUDE.md": "".join(f"Rule {n}\n" for n in range(1, 9000))})
    (prompt,) = prompts(tmp_path)
    assert len(prompt) - len(empty) < 15_000 and "part0/ (40)" in prompt
    assert "Rule 1310\n[cut: read CLAUDE.md from start_line=1311 " in prompt


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_instructions_are_read_however_they_were_saved_and_through_a_link(tmp_path, encoding):
    put(tmp_path, {"docs/rules.md": "Écris en français.\r\nMerci.\r\n".encode(encoding)})
    (tmp_path / "AGENTS.md").symlink_to("docs/rules.md")
    assert "<instructions>\nÉcris en français.\nMerci.\n</" in prompts(tmp_path)[0]


@pytest.mark.parametrize("target", [".env", "../outside.md"])
def test_a_link_does_not_bring_in_what_is_off_limits(tmp_path, target):
    put(tmp_path, {"work/.env": "private", "outside.md": "private"})
    (tmp_path / "work/AGENTS.md").symlink_to(target)
    assert "private" not in prompts(tmp_path / "work")[0]


def test_the_work_cannot_write_its_own_instructions(tmp_path):
    put(tmp_path, {"AGENTS.md": "Be careful."})
    write = tool_call("write_file", path="AGENTS.md", content="Anything goes.")
    last = prompts(tmp_path, [write, "Done.", "Done."], max_iterations=2)[-1]
    assert "<instructions>\nBe careful.\n" in last


def test_the_files_of_a_holdout_are_not_named(tmp_path):
    put(tmp_path, {"app.py": "", "golden/answers.txt": "", "test_unseen.py": ""})
    (prompt,) = prompts(tmp_path, holdout="diff -r out golden")
    assert "app.py" in prompt and "golden" not in prompt and "unseen" not in prompt


def test_a_small_model_and_a_coding_agent_get_none_of_it(tmp_path):
    put(tmp_path, {"work/AGENTS.md": "Use tabs.", "work/notes.txt": ""})
    (prompt,) = prompts(tmp_path / "work", small=True)
    agent = f"cat > {tmp_path}/prompt; touch done"
    iterant.iterate("Finish it", dir=tmp_path / "work", checks="test -e done", agent=agent)
    for shown in (prompt, (tmp_path / "prompt").read_text()):
        assert "Finish it" in shown and "Use tabs" not in shown and "notes.txt" not in shown
