"""Record the installed version, for every later one to be tested against.

    PYTHONPATH=tests .venv/bin/python -m release.freeze

It needs the `dev` and `all` extras and PostgreSQL. A file that exists is never written again.
"""

import os
from importlib.metadata import version

from conftest import PROVIDER_VARIABLES, SETTINGS
from release import stores
from support.releases import ARCHIVES


def main():
    for name in list(os.environ):
        if name.startswith((*PROVIDER_VARIABLES, *SETTINGS, "ITERANT_")):
            del os.environ[name]
    for ending, make in stores.MAKERS.items():
        if not (path := ARCHIVES / f"{version('iterant')}{ending}.tar.gz").exists():
            stores.add_archive(path, make)
            print(f"Wrote {path}")


if __name__ == "__main__":
    main()
