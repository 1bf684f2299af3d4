"""Record the installed version, for every later one to be tested against.

    PYTHONPATH=tests .venv/bin/python -m release.freeze

It needs the environment of `make test`, and PostgreSQL. A file that exists is left as it is.
"""

import json
import os
import re
import tempfile
from importlib.metadata import version
from pathlib import Path

from conftest import PROVIDER_VARIABLES, SETTINGS
from release import config_keys, stores, surface
from support.releases import ARCHIVES

MANIFESTS = Path(__file__).with_name("manifests")


def examples():
    root = config_keys.CHECKOUT
    pages = [root / "README.md", *root.glob("docs/*.md"), *root.glob("examples/**/*.md")]
    return {
        f"{page.relative_to(root)}:{number}": code
        for page in pages
        for number, code in enumerate(
            re.findall(r"(?ms)^```python\n(.*?)^```$", page.read_text()), 1
        )
    }


def manifest(scratch):
    found = {"examples": examples()}
    for name, part in surface.PARTS.items():
        os.environ["ITERANT_HOME"] = tempfile.mkdtemp(dir=scratch)
        offered = part(Path(tempfile.mkdtemp(dir=scratch)))
        found[name] = {key: sorted(set(traits)) for key, traits in offered.items()}
    return found | {
        f"config_{name}": paths for name, paths in config_keys.accepted(scratch).items()
    }


def add_manifest(path):
    """With one line for each name, so that two manifests can be compared with diff."""

    def lines(part):
        return ",\n".join(f"  {json.dumps(key)}: {json.dumps(part[key])}" for key in sorted(part))

    with tempfile.TemporaryDirectory() as scratch:
        found = manifest(Path(scratch))
    parts = (f' "{name}": {{\n{lines(part)}\n }}' for name, part in found.items())
    path.write_text("{\n" + ",\n".join(parts) + "\n}\n")


def main():
    for name in list(os.environ):
        if name.startswith((*PROVIDER_VARIABLES, *SETTINGS, "ITERANT_")):
            del os.environ[name]
    for ending, make in stores.MAKERS.items():
        if not (path := ARCHIVES / f"{version('iterant')}{ending}.tar.gz").exists():
            stores.add_archive(path, make)
            print(f"Wrote {path}")
    if not (path := MANIFESTS / f"{version('iterant')}.json").exists():
        add_manifest(path)
        print(f"Wrote {path}")


if __name__ == "__main__":
    main()
