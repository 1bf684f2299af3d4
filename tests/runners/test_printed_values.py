"""A test that prints what it expected and got, and then fails with a bare assertion."""

import pytest
from support.agents import PYTEST, Project

BODY = 'print("expected 41"); print("got 3"); [print("tidying", n) for n in range(30)]; assert 0'


@pytest.mark.parametrize("check", [PYTEST, f"{PYTEST} -s", "python3 test_a.py"])
def test_the_worker_sees_the_values(tmp_path, check):
    source = f"def test_a():\n    {BODY}\nif __name__ == '__main__':\n    test_a()\n"
    project = Project(tmp_path, {"test_a.py": source})
    project.iterate("Fix it", "true", checks=check)
    lines = [line.strip() for line in project.prompt(1).splitlines()]
    assert "expected 41" in lines and "got 3" in lines
