"""A user's git repository, with an identity and nothing of the machine's settings."""

import os

from support.trees import git, write


def repository(root, files, monkeypatch):
    """With no files it has no commit."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in [name for name in os.environ if name.startswith(("GIT_AUTHOR", "GIT_COMMITTER"))]:
        monkeypatch.delenv(name)
    git(write(root, files), "init", "-qb", "main")
    git(root, "config", "user.name", "Ada")
    git(root, "config", "user.email", "ada@example.com")
    if files:
        git(root, "add", ".")
        git(root, "commit", "-qm", "start")
    return root


def hook(root, name, script):
    write(root, {f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    (root / ".git/hooks" / name).chmod(0o755)


def refs_and_index(root):
    return [
        git(root, *command.split())
        for command in ("for-each-ref", "ls-files -s", "stash list", "branch --show-current")
    ]
