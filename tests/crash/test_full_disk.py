import shutil
import subprocess

import pytest
from support.command import environment

SCRIPT = """
mount -t tmpfs -o size=4m tmpfs "$ITERANT_HOME" || exit 77
# The agent's first attempt fills the disk that holds the store.
agent='[ -e ../filled ] || { touch ../filled; cat /dev/zero > "$ITERANT_HOME/ballast"; }
echo right > value'
iterant iterate "Correct it" --check "grep -qx right value" --agent "$agent" --no-sandbox
echo "first: $?"
rm "$ITERANT_HOME/ballast"
iterant resume last
echo "second: $?"
"""


@pytest.mark.skipif(not shutil.which("unshare"), reason="needs unshare, to mount a small disk")
def test_a_full_disk_is_a_clear_error_and_the_run_resumes(tmp_path):
    work = tmp_path / "work"
    work.mkdir()
    (work / "value").write_text("wrong\n")
    ran = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", SCRIPT],
        cwd=work,
        env=environment(),
        capture_output=True,
        text=True,
        timeout=300,
    )
    if "first:" not in ran.stdout:
        pytest.skip(f"cannot mount a small disk here: {ran.stderr}")
    assert "first: 4" in ran.stdout and "second: 0" in ran.stdout, ran.stderr
    assert "disk" in ran.stderr and "Traceback" not in ran.stderr
    assert (work / "value").read_text() == "right\n"
