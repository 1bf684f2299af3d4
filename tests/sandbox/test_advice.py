"""What a user with no sandbox is told. Other systems are simulated."""

import shutil
import sys

import pytest

import iterant
from iterant.sandbox import backends
from iterant.testing import ScriptedModel


@pytest.fixture
def run(tmp_path, monkeypatch):
    folder, which = tmp_path / "project", shutil.which
    folder.mkdir()

    def on(platform, bwrap=None, **options):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", platform)
            patch.setattr(backends, "_works", lambda kind: False)
            patch.setattr(
                shutil,
                "which",
                lambda name, **how: bwrap if name == "bwrap" else which(name, **how),
            )
            model = ScriptedModel(["Hello"])
            return iterant.ask("Greet me", checks=["true"], dir=folder, model=model, **options)

    monkeypatch.delenv("ITERANT_SANDBOX", raising=False)
    return on


@pytest.mark.parametrize(
    ("platform", "bwrap", "said", "unsaid"),
    [
        ("linux", None, "install bubblewrap", "container"),
        ("linux", "/usr/bin/bwrap", "user namespaces", "install"),
        ("darwin", None, "Linux container", "bubblewrap"),
        ("win32", None, "inside WSL", "--no-sandbox"),
    ],
)
def test_the_advice_is_for_this_machine(run, platform, bwrap, said, unsaid):
    with pytest.raises(iterant.UsageError, match=said) as caught:
        run(platform, bwrap)
    assert unsaid not in str(caught.value)


def test_a_sandbox_that_was_switched_off_is_named(run, monkeypatch):
    monkeypatch.setenv("ITERANT_SANDBOX", "none")
    with pytest.raises(iterant.UsageError, match="unset ITERANT_SANDBOX"):
        run("linux")


def test_the_flags_that_it_names_work_on_macos(run):
    with pytest.raises(iterant.UsageError, match=r"--approve.*--no-sandbox"):
        run("darwin")
    assert run("darwin", no_sandbox=True).status == "done"
    assert run("darwin", approve=True).status == "needs_input"


def test_on_windows_no_flag_lets_work_begin_that_could_not_be_checked(run):
    with pytest.raises(iterant.UsageError, match="inside WSL"):
        run("win32", no_sandbox=True)
