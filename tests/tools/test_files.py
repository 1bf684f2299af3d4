import codecs
import os
import re
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from iterant.tools import files
from iterant.tools.text_edit import edit_source, read_source, write_source


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def call(root):
    def use(name, **arguments):
        tools = files.FileTools(
            root,
            refuse_write=lambda path: (
                f"{path} is protected." if path.startswith("tests/") else None
            ),
            hidden=[root / "store"],
            secrets=["given-key-123"],
        ).tools()
        return next(tool for tool in tools if tool.spec.name == name).call(arguments)

    return use


def put(path, data=b"private"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


async def test_write_edit_read(call, root):
    await call("write_file", path="a/b.py", content="one\ntwo\nthree\n")
    (root / "a/b.py").chmod(0o751)
    assert "line 2" in (await call("edit_file", path="a/b.py", old="two", new="2")).text
    assert (await call("read_file", path=str(root / "a/b.py"))).text == "1\tone\n2\t2\n3\tthree\n"
    assert (await call("read_file", path="a/b.py", start_line=2, end_line=2)).text == "2\t2\n"
    assert (root / "a/b.py").stat().st_mode & 0o777 == 0o751
    assert os.listdir(root / "a") == ["b.py"]


async def test_a_long_file_is_read_in_pages(call, root):
    text = "".join(f"line {n}\n" for n in range(5000))
    put(root / "f", text.encode())
    pages, start = [], 1
    while start:
        page, _, note = (await call("read_file", path="f", start_line=start)).text.partition("[")
        pages.append(page)
        start = note and int(re.search(r"start_line=(\d+)", note)[1])
    assert len(pages) > 1
    assert "".join(pages) == "".join(f"{n + 1}\tline {n}\n" for n in range(5000))


async def test_a_very_long_file_is_only_glanced_at_unless_a_range_is_given(call, root):
    put(root / "f", "".join(f"value_{n} = {n}\n" for n in range(6000)).encode())
    glance = (await call("read_file", path="f")).text
    assert len(glance) < 3200 and glance.startswith("1\tvalue_0 = 0\n")
    following = len(glance.splitlines())
    assert glance.endswith(f"with search_files, or read on with start_line={following}]")
    assert len((await call("read_file", path="f", end_line=700)).text.splitlines()) == 700


@pytest.mark.parametrize(
    ("old", "new", "after"),
    [
        ("2\t\tx = 1\n3\t\n4\tb", "2\t\tx = 2\n3\t\n4\tB", "a\n\tx = 2\n\nB\n\tx = 1\n"),
        ("     2→\tx = 1\n     3\n     4→b\n", "\ty\n404: gone\n", "a\n\ty\n404: gone\n\tx = 1\n"),
        ("5\t\tx = 1", "5\t\tx = 2\n6\t\tz", "a\n\tx = 1\n\nb\n\tx = 2\n\tz\n"),
        ("b\n5\t\tx = 1", "b\n5\t\tx = 2", "a\n\tx = 1\n\nb\n\tx = 2\n"),
        ("9: b", "9: c", "a\n\tx = 1\n\nc\n\tx = 1\n"),
    ],
)
async def test_an_edit_forgives_copied_line_numbers(call, root, old, new, after):
    put(root / "f", b"a\n\tx = 1\n\nb\n\tx = 1\n")
    assert not (await call("edit_file", path="f", old=old, new=new)).is_error
    assert (root / "f").read_text() == after


async def test_numbers_that_are_a_files_own_are_kept(call, root):
    written = await call("write_file", path="f", content="1\tAnn\n2\tBo\n")
    assert "starts with its number" in written.text
    edited = await call("edit_file", path="f", old="2\tBo", new="2\tBob")
    await call("edit_file", path="f", old="1\t1\tAnn", new="1\t7\tAnn")
    assert (edited.text, (root / "f").read_text()) == ("Edited f at line 2.", "7\tAnn\n2\tBob\n")


async def test_every_occurrence_can_be_replaced(call, root):
    put(root / "f", b"old()\r\nx\nold() + old()\r\n")
    edit = {"path": "f", "old": "old()", "new": "new(\n)"}
    assert "or set replace_all" in (await call("edit_file", **edit)).text
    done = await call("edit_file", **edit, replace_all=True)
    assert done.text == "Edited f in 3 places, at lines 1, 3, 3."
    assert (root / "f").read_bytes() == b"new(\r\n)\r\nx\nnew(\r\n) + new(\r\n)\r\n"
    assert (await call("edit_file", **edit, replace_all=True)).is_error


@pytest.mark.parametrize(
    "path",
    [
        "../out",
        "link",
        "up/out",
        "loop/../link",
        ".git/config",
        ".env",
        "a/.env.local",
        "alias",
        "store/db",
    ],
)
async def test_what_is_off_limits(call, root, path):
    names = ("../out", ".git/config", ".env", "a/.env.local", "store/db")
    kept = [put(root / name) for name in names]
    for link, target in {"link": "../out", "up": "..", "alias": ".env", "loop": "loop"}.items():
        (root / link).symlink_to(target)
    for result in (
        await call("read_file", path=path),
        await call("write_file", path=path, content="x"),
        await call("edit_file", path=path, old="private", new="x"),
        await call("search_files", path=path, pattern="priv"),
    ):
        assert result.is_error
        assert "private" not in result.text
    assert (await call("search_files", pattern="priv")).text == "No matches."
    assert {file.read_text() for file in kept} == {"private"}


async def test_protection_sees_through_links(call, root):
    test = put(root / "tests/t.py")
    (root / "soft").symlink_to(test)
    (root / "hard").hardlink_to(test)
    assert (await call("write_file", path="soft", content="x")).text == "tests/t.py is protected."
    await call("write_file", path="hard", content="x")
    assert test.read_text() == "private"


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("fifo", "not a regular file"),
        ("binary", "binary"),
        ("huge", "over 10 MB"),
        (".", "folder"),
        ("absent", "does not exist"),
        ("a\0", "NUL"),
        ("x" * 300, "too long"),
    ],
)
async def test_what_cannot_be_read_or_edited(call, root, path, reason):
    os.mkfifo(root / "fifo")
    put(root / "binary", b"\x89PNG\0\0")
    os.truncate(put(root / "huge"), 10**10)
    assert reason in (await call("read_file", path=path)).text
    assert reason in (await call("edit_file", path=path, old="a", new="b")).text
    assert (await call("search_files", pattern="PNG")).text == "No matches."


async def test_a_failed_edit_helps_and_changes_nothing(call, root):
    text = b"def f():\n\treturn total + 1\nx = 1\nx = 1\ncaf\xe9 aaa\n"
    put(root / "f", text)
    for old, new, hint in [
        ("    return total + 1", "", "line 2:\n\treturn total + 1"),
        ("x = 1", "", "lines 3, 4"),
        ("aa", "b", "more than once"),
        ("", "a", "empty"),
        ("def", "def", "the same"),
        ("café", "日", "cp1252"),
    ]:
        result = await call("edit_file", path="f", old=old, new=new)
        assert result.is_error
        assert hint in result.text
    assert (root / "f").read_bytes() == text


async def test_a_key_in_a_file_is_neither_shown_nor_lost(call, root):
    put(root / "f", b"key = given-key-123\n")
    shown = (await call("read_file", path="f")).text
    assert shown == "1\tkey = [redacted]\n"
    assert (await call("write_file", path="f", content=shown)).is_error
    assert "123" not in (await call("edit_file", path="f", old="key = given-key-9", new="")).text


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("bom", "encoding", "first"),
    [
        (b"", "utf-8", "é"),
        (b"", "cp1252", "é€"),
        (b"", "shift_jis", "# coding: shift_jis 日本語"),
        (codecs.BOM_UTF8, "utf-8", "é"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "é"),
        (codecs.BOM_UTF32_LE, "utf-32-le", "é"),
    ],
)
def test_encoding_and_line_ends_are_kept(root, end, bom, encoding, first):
    def saved(text):
        return bom + text.replace("\n", end).encode(encoding)

    path = put(root / "f", saved(f"{first}\nX\nY"))
    assert read_source(path) == f"{first}\nX\nY"
    edit_source(path, "X\nY", f"X\n{first}\nZ")
    assert path.read_bytes() == saved(f"{first}\nX\n{first}\nZ")
    write_source(path, f"{first}\nnew\n")
    assert path.read_bytes() == saved(f"{first}\nnew\n")


@pytest.mark.parametrize("padding", [b"", b"p\n" * 3000], ids=["short", "long"])
def test_mixed_line_ends_and_stray_bytes_survive_a_rewrite(root, padding):
    before = padding + b"a\r\n\xc3\xa9\xff\nb\nc\r\n"
    path = put(root / "f", before)
    write_source(path, read_source(path).replace("b", "B"))
    assert path.read_bytes() == before.replace(b"b", b"B")


PIECES = st.lists(st.sampled_from([b"a", b"\n", b"\r\n", b"\r", b"\xff", "é".encode(), b"\f"]))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(PIECES, PIECES)
def test_only_the_meant_bytes_change(root, before, after):
    head, tail = b"x" + b"".join(before), b"".join(after)
    path = put(root / "f", head + b"OLD" + tail)
    write_source(path, read_source(path))
    assert path.read_bytes() == head + b"OLD" + tail
    edit_source(path, read_source(path), read_source(path).replace("OLD", "NEW"))
    assert path.read_bytes() == head + b"NEW" + tail


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(st.lists(PIECES, min_size=2, max_size=4))
def test_only_the_meant_bytes_change_in_every_place(root, parts):
    before = b"x" + b"OLD".join(map(b"".join, parts))
    edit_source(put(root / "f", before), "OLD", "NEWER", every=True)
    assert (root / "f").read_bytes() == before.replace(b"OLD", b"NEWER")


async def test_listing_and_searching(call, root):
    for name in ("a.py", "src/b.py", "src/c.txt", "node_modules/d.py", "env/pyvenv.cfg", ".git/e"):
        put(root / name, b"first\r\nparse(x)\r\n")
    listed = (await call("list_files")).text.split()
    assert listed == ["a.py", "env/", "node_modules/", "src/", "src/b.py", "src/c.txt"]
    found = await call("search_files", pattern="parse(", glob="**/*.py")
    assert found.text == "a.py:2: parse(x)\nsrc/b.py:2: parse(x)"
    found = await call("search_files", pattern="^f.*t$", path="node_modules")
    assert found.text == "node_modules/d.py:1: first"


@pytest.mark.parametrize(
    ("glob", "names"),
    [
        ("*.{py,rst}", ["a.py", "src/b.rst"]),
        ("{src,docs}/**/*.{rst,txt}", ["src/b.rst", "src/c.txt"]),
        ("!*.rst", ["a.py", "src/c.txt"]),
        ("./src/*.txt", ["src/c.txt"]),
    ],
)
async def test_a_search_takes_globs_as_ripgrep_does(call, root, glob, names):
    for name in ("a.py", "src/b.rst", "src/c.txt"):
        put(root / name, b"hit\n")
    found = await call("search_files", pattern="hit", glob=glob)
    assert found.text.splitlines() == [f"{name}:1: hit" for name in names]


async def test_a_search_that_could_not_match_says_why(call, root):
    put(root / "a.py", b"one\ntwo\n")
    assert "nothing was searched" in (await call("search_files", pattern="one", glob="py")).text
    assert "cannot span lines" in (await call("search_files", pattern=r"one\ntwo")).text


async def test_a_search_shows_context_as_grep_does(call, root):
    put(root / "a", b"hit\nhit\nc\nd\nhit\nf\ng\nh\nhit\n")
    put(root / "b", b"a\nhit\nc\n")
    grep = subprocess.run(["grep", "-nC1", "hit", "a", "b"], cwd=root, capture_output=True)
    found = await call("search_files", pattern="hit", context=1)
    assert found.text.replace(" ", "") == grep.stdout.decode().rstrip()
    put(root / "b", (b"hit\n" + b"a line of some length\n" * 30) * 90)
    found = await call("search_files", pattern="hit", context=10**9)
    assert len(found.text) <= 16_000 and found.text.endswith("narrow the search]")


async def test_a_search_is_bounded(call, root, monkeypatch):
    put(root / "f", b"a" * 5000 + b"!\n" + b"b\n" * 500)
    assert len((await call("search_files", pattern="b")).text.splitlines()) == 101
    assert "too large" in (await call("search_files", pattern="((a{999}){999}){999}")).text
    monkeypatch.setattr(files, "_SEARCH_SECONDS", 0.1)
    assert "too long" in (await call("search_files", pattern="(a|aa)+$")).text
