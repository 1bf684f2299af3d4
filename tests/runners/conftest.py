import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.toolchains import need
from support.trees import write

from iterant import runners


@pytest.fixture
def check(tmp_path):
    """Writes files into one project and runs a command there, as a check. Gives its report and
    its feedback."""

    def check(command, files=None, needs=""):
        need(*needs.split())
        root = write(tmp_path, files or {})
        variables, _ = runners.report_request(command)
        variables.pop("PYTEST_ADDOPTS", None)
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=root,
            env=os.environ | variables | {"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        output = done.stdout.replace(f"{root}{os.sep}", "")
        print(output)
        report = runners.read_report(output, command=command, exit_code=done.returncode)
        return report, runners.feedback(report, output)

    return check
