import sys

import pytest

from iterant.errors import UsageError
from iterant.tools.base import ToolSources
from iterant.tools.loading import open_tools


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def write(path, name, returns):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"print('loading')\ndef {name}() -> str:\n    return {returns!r}\n")


async def results(folder, *references):
    async with open_tools(ToolSources(folder, references), lambda _: None) as tools:
        return {tool.spec.name: (await tool.call({})).text for tool in tools}


async def test_files_and_modules_are_found_beside_the_config(tmp_path, capsys):
    write(tmp_path / "a/tools.py", "first", "1")
    write(tmp_path / "b/tools.py", "second", "2")
    write(tmp_path / "named_package/inner.py", "third", "3")
    found = await results(
        tmp_path, "a/tools.py:first", "b/tools.py:second", "named_package.inner:third"
    )
    assert found == {"first": "1", "second": "2", "third": "3"}
    assert capsys.readouterr().out == ""


async def test_contested_names_do_not_depend_on_order(tmp_path):
    write(tmp_path / "a.py", "look", "from a")
    write(tmp_path / "b.py", "look", "from b")
    write(tmp_path / "c.py", "shell", "from c")
    references = ["a.py:look", "b.py:look", "c.py:shell", "c.py:shell"]
    expected = {"a_look": "from a", "b_look": "from b", "c_shell": "from c"}
    assert await results(tmp_path, *references) == expected
    assert await results(tmp_path, *reversed(references)) == expected


async def test_only_the_entry_points_that_are_named_are_loaded(tmp_path, monkeypatch):
    (tmp_path / "named_kit.py").write_text("def hello() -> str:\n    return 'hi'\nALL = [hello]")
    package = tmp_path / "kit-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: kit\nVersion: 1")
    (package / "entry_points.txt").write_text(
        "[iterant.tools]\nkit = named_kit:ALL\nbroken = no_such_module:x"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert await results(tmp_path) == {}
    assert await results(tmp_path, "kit") == {"hello": "hi"}
    with pytest.raises(UsageError, match="broken, fetch_url, kit"):
        await results(tmp_path, "kitt")


@pytest.mark.parametrize(
    ("code", "reference", "said"),
    [
        ("", "gone.py:f", "No such file"),
        ("", "no_such_module:f", "No module named"),
        ("", "t.py:f", "no attribute 'f'"),
        ("f = 3", "t.py:f", "must be a function"),
        ("def f(:", "t.py:f", "SyntaxError"),
        ("raise SystemExit(1)", "t.py:f", "SystemExit"),
    ],
)
async def test_a_tool_that_cannot_be_loaded_is_bad_usage(tmp_path, code, reference, said):
    (tmp_path / "t.py").write_text(code)
    with pytest.raises(UsageError, match=said):
        await results(tmp_path, reference)
