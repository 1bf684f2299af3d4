"""Where iterant keeps its own files."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    """The folder for runs and snapshots. It may not exist yet."""
    named = os.environ.get("ITERANT_HOME")
    return Path(named).expanduser().absolute() if named else platformdirs.user_data_path("iterant")
