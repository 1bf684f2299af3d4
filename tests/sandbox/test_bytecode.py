import os
import py_compile
import sys

SHOW = f"{sys.executable} -Sc 'import m; print(m.x)'"


async def test_an_edit_of_the_same_size_and_second_is_seen(open_shell, mode, root):
    shell = open_shell(mode)
    for value in "12":
        (root / "m.py").write_text(f"x = {value}")
        os.utime(root / "m.py", (1e9, 1e9))
        assert (await shell.run(SHOW, timeout=20)).output == f"{value}\n"
    assert os.listdir(root) == ["m.py"]


async def test_planted_bytecode_is_ignored(open_shell, mode, root):
    (root / "m.py").write_text("x = 'planted'")
    planted = root / f"__pycache__/m.{sys.implementation.cache_tag}.pyc"
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    py_compile.compile(str(root / "m.py"), str(planted), invalidation_mode=unchecked)
    (root / "m.py").write_text("x = 'source'")
    assert (await open_shell(mode).run(SHOW, timeout=20)).output == "source\n"


async def test_the_standard_library_is_compiled_once(open_shell, mode):
    shell = open_shell(mode)
    command = f"{sys.executable} -Svc 'import colorsys' 2>&1 | grep -c 'created.*colorsys'"
    assert [(await shell.run(command, timeout=20)).output for _ in "12"] == ["1\n", "0\n"]


async def test_clearing_bytecode_follows_no_link(open_shell, root):
    (root / "m.pyc").write_text("the user's")
    shell = open_shell("none")
    await shell.run('mkdir $PYTHONPYCACHEPREFIX; ln -s "$PWD" $PYTHONPYCACHEPREFIX/a', timeout=20)
    await shell.run('rm -r $PYTHONPYCACHEPREFIX; ln -s "$PWD" $PYTHONPYCACHEPREFIX', timeout=20)
    assert (await shell.run("ls", timeout=20)).output == "m.pyc\n"
