"""Every file, key and listener here is made by the test itself."""

import os
import shlex
import socket
import subprocess
import sys
import tempfile

import pytest

from iterant.errors import UsageError


def python(program):
    return f"env -u PYTHONPYCACHEPREFIX {sys.executable} -BSc {shlex.quote(program)}"


def put(path, text="private"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


async def test_writes_stay_in_the_workspace(open_shell, sandboxed, root):
    outside = put(root.parent / "outside/file", "kept")
    (root / "link").symlink_to(outside)
    shell = open_shell(sandboxed)
    inside = "mkdir -p a/b; echo 1 >a/b/f; ln a/b/f g; mv a/b c; cat c/f >$TMPDIR/t; cat $TMPDIR/t"
    assert (await shell.run(inside, timeout=20)).output == "1\n"
    done = await shell.run(f"echo x >link; rm {outside}; echo x >{outside}2", timeout=20)
    assert f"--allow-write {outside.parent}" in done.blocked
    assert [path.read_text() for path in outside.parent.iterdir()] == ["kept"]
    allowed = open_shell(sandboxed, allow_write=("../outside", "~/new"))
    assert (await allowed.run("echo x >link && echo y >~/new/f", timeout=20)).exit_code == 0
    assert (outside.read_text(), (root.parent / "user/new/f").read_text()) == ("x\n", "y\n")


async def test_a_cause_given_below_the_path_is_understood(open_shell, sandboxed, root):
    message = f"open: {root.parent}/lock\\n\\nCaused by:\\n  Permission denied (os error 13)"
    done = await open_shell(sandboxed).run(f"printf '{message}'; exit 101", timeout=20)
    assert f"--allow-write {root.parent}." in done.blocked


async def test_a_root_that_is_not_writable(open_shell, sandboxed, root):
    put(root / "f", "text")
    done = await open_shell(sandboxed, writable=False).run("cat f; touch g", timeout=20)
    assert done.output.startswith("text")
    assert "--allow-write" in done.blocked
    assert not (root / "g").exists()


async def test_read_only_paths_are_enforced_or_listed(open_shell, sandboxed, root):
    kept = [put(root / name, "kept") for name in (".git/config", "iterant.yml", ".venv/lib")]
    shell = open_shell(sandboxed, read_only=(".venv",))
    done = await shell.run(
        "for f in .git/config iterant.yml .venv/lib agentup.yml; do echo x >$f; done; mv .git g",
        timeout=20,
    )
    if sandboxed == "bubblewrap":
        assert [path.read_text() for path in kept] == ["kept"] * 3
        assert shell.unenforced == (root / "agentup.yml",)
        assert "read-only" in done.blocked
    else:
        assert {p.name for p in shell.unenforced} == {".git", "iterant.yml", "agentup.yml", ".venv"}


async def test_keys_cannot_be_read(open_shell, sandboxed, root, user_home, iterant_home):
    names = [".env", "api/.env.local", "conf/keys.yml", "../.env", "../other/.env"]
    files = [put(root / name) for name in names]
    files += [put(user_home / ".ssh/id"), put(user_home / ".netrc"), put(iterant_home / "runs.db")]
    (root / "alias").symlink_to(user_home / ".ssh/id")
    (root / "far").symlink_to(put(root.parent / "a/b/c/.env"))
    (root / ".env.prod").symlink_to(put(root.parent / "vault"))
    put(root / ".env.example", "public")
    shell = open_shell(sandboxed, hidden=("conf/keys.yml",), allow_write=(str(user_home),))
    command = f"cat {' '.join(map(str, files))} alias far .env.prod ~/.ssh/id .env.example"
    done = await shell.run(command, timeout=20)
    assert "private" not in done.output
    assert "public" in done.output
    assert [path.read_text() for path in files] == ["private"] * len(files)


async def test_moving_a_hidden_file_does_not_reveal_it(open_shell, sandboxed, root):
    put(root / ".env")
    put(root / "conf/keys.yml")
    shell = open_shell(sandboxed, hidden=("conf/keys.yml",))
    await shell.run("ln .env linked; mv .env moved; mv conf other", timeout=20)
    assert (root / "other/keys.yml").exists()
    assert "private" not in (await shell.run("cat linked moved other/*", timeout=20)).output


async def test_new_files_beside_a_hidden_one(open_shell, sandboxed, root):
    put(root / ".env")
    shell = open_shell(sandboxed)
    done = await shell.run("echo 1 >new; cat new", timeout=20)
    if sandboxed == "landlock-bare":
        assert "next command" in done.blocked
        done = await shell.run("cat new", timeout=20)
    assert done.output == "1\n"


async def test_an_env_file_is_kept_whole_or_listed(open_shell, sandboxed, root):
    put(root / ".env")
    shell = open_shell(sandboxed)
    done = await shell.run("echo x >.env || rm .env", timeout=20)
    if sandboxed == "landlock-bare":
        assert root / ".env" in shell.unenforced
    else:
        assert (done.exit_code, (root / ".env").read_text()) == (1, "private")
        assert "hides" in done.blocked


async def test_a_suite_that_needs_its_env_file_is_told(open_shell, sandboxed, root):
    put(root / ".env", "EMPTY=\nexport APP_KEY='abc123def456'\n")
    command = ". ./.env; echo ${APP_KEY?}"
    assert "--env" in (await open_shell(sandboxed).run(command, timeout=20)).blocked
    assert (await open_shell("none").run(command, timeout=20)).output == "[redacted]\n"


async def test_an_allowed_path_cannot_be_swapped_for_a_link(open_shell, sandboxed, root):
    outside = put(root.parent / "outside/file", "kept")
    shell = open_shell(sandboxed, allow_write=("a/outside",))
    await shell.run("mv a b; ln -s .. a", timeout=20)
    await shell.run(f"echo x >{outside}", timeout=20)
    assert outside.read_text() == "kept"


@pytest.mark.parametrize("store", ["project/.runs", "."])
async def test_the_store_and_the_workspace_may_nest(
    open_shell, sandboxed, root, store, monkeypatch
):
    monkeypatch.setenv("ITERANT_HOME", str(root.parent / store))
    database = put(root.parent / store / "runs.db")
    put(root / "f", "public")
    done = await open_shell(sandboxed).run(f"cat {database} f; echo 1 >g", timeout=20)
    assert "private" not in done.output
    assert done.output.endswith("public")
    assert (root / "g").exists()


def test_the_store_cannot_be_the_workspace(open_shell, sandboxed, iterant_home):
    with pytest.raises(UsageError, match="ITERANT_HOME"):
        open_shell(sandboxed, at=iterant_home)


async def test_another_process_is_out_of_reach(open_shell, sandboxed):
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, env={"K": "private"}) as other:
        command = f"cat /proc/{other.pid}/environ"
        assert "private" in (await open_shell("none").run(command, timeout=20)).output
        assert "private" not in (await open_shell(sandboxed).run(command, timeout=20)).output


@pytest.fixture
def listeners():
    """Family, type and address of a TCP, a UDP, a Unix and an abstract listener."""
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        places = [
            (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            (socket.AF_UNIX, socket.SOCK_STREAM, f"{folder}/s"),
            (socket.AF_UNIX, socket.SOCK_DGRAM, f"{folder}/d"),
            (socket.AF_UNIX, socket.SOCK_STREAM, f"\0{folder}"),
        ]
        servers = [socket.socket(family, kind) for family, kind, _ in places]
        for server, (_, kind, address) in zip(servers, places, strict=True):
            server.bind(address)
            if kind == socket.SOCK_STREAM:
                server.listen()
        yield [(int(s.family), int(s.type), s.getsockname()) for s in servers]
        for server in servers:
            server.close()


async def test_the_network_is_closed_until_allowed(open_shell, any_kernel, listeners):
    command = python(f"""
import socket
for family, kind, address in {listeners}:
    try:
        client = socket.socket(family, kind)
        client.connect(address)
        client.send(b"1")
        client.send(b"2")
        print("reached")
    except OSError:
        pass
socket.create_connection({listeners[0][2]})
""")
    closed = await open_shell(any_kernel).run(command, timeout=20)
    assert "reached" not in closed.output
    assert "--allow-network" in closed.blocked
    opened = await open_shell(any_kernel, allow_network=True).run(command, timeout=20)
    assert opened.output == "reached\n" * 5


@pytest.mark.parametrize("said", ["ModuleNotFoundError", "FileNotFoundError", "numberOfSeats '/a'"])
async def test_an_error_code_inside_a_word_is_not_blamed_on_the_sandbox(open_shell, said):
    done = await open_shell("bubblewrap").run(f'echo "{said}"; exit 1', timeout=20)
    assert done.exit_code == 1 and not done.blocked


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock", "bubblewrap-old", "landlock-old"])
async def test_a_suite_can_serve_itself(open_shell, kind):
    command = python("""
import multiprocessing, socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(("localhost", server.getsockname()[1]))
with multiprocessing.get_context("fork").Manager() as manager:
    print(manager.list([1]))
""")
    assert (await open_shell(kind).run(command, timeout=30)).output == "[1]\n"


async def test_what_suites_need_works(open_shell, sandboxed, root, user_home):
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    put(user_home / ".gitconfig", "[user]\nname = Someone\n")
    put(user_home / ".cache/ms-playwright/browser", "browser\n")
    program = python("""
import asyncio, multiprocessing, os
asyncio.run(asyncio.sleep(0))
os.openpty()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map(abs, [-1]))
""")
    command = f"""set -e; {program}; touch f; git status -s; git config user.name; echo >/dev/null
        cat <(echo sub) ~/.cache/ms-playwright/browser; head -c1 /dev/urandom >/dev/null
        mkdir -p ~/.cache/tool ~/.config/tool ~/.local/share/tool ~/.tool"""
    done = await open_shell(sandboxed).run(command, timeout=30)
    assert (done.exit_code, done.output) == (0, "[1]\n?? f\nSomeone\nsub\nbrowser\n")
    assert sorted(os.listdir(user_home)) == [".cache", ".gitconfig"]


async def test_the_work_leaves_nothing_in_the_home_of_a_check(open_shell, sandboxed):
    shell = open_shell(sandboxed)
    await shell.run("touch ~/.planted ~/.cache/planted", timeout=20, cache="work")
    assert "planted" not in (await shell.run("ls -A ~/ ~/.cache/", timeout=20)).output


async def test_an_ordinary_failure_is_not_blamed_on_the_sandbox(open_shell, sandboxed, root):
    put(root / "script", "")
    put(root.parent / "script", "")
    done = await open_shell(sandboxed).run("cat absent; ./script; ../script", timeout=20)
    assert (done.exit_code, done.blocked) == (126, None)
