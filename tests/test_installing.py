"""The wheel, and the command that adds an extra to each kind of install."""

import json
import re
import shlex
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from iterant import extras

ROOT = Path(__file__).parent.parent
GIT = {"url": "https://example.com/iterant", "vcs_info": {"vcs": "git", "commit_id": "0" * 40}}
UV_RECEIPT = '[tool]\nrequirements = [{ name = "iterant" }]'
PIPX, UV_TOOL = {"pipx_metadata.json": "{}"}, {"uv-receipt.toml": UV_RECEIPT}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_module_and_data_file(wheel):
    files = {
        f"iterant/{path.relative_to(top).as_posix()}"
        for folder, top in ((ROOT / "src/iterant",) * 2, (ROOT / "skills", ROOT))
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {"iterant/skills/iterate/SKILL.md", "iterant/fronts/page/static/index.html"} < files
    assert {name for name in zipfile.ZipFile(wheel).namelist() if "dist-info" not in name} == files


def test_every_extra_is_known_and_found_where_it_is_installed():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(extras.EXTRAS) == set(declared["optional-dependencies"]) - {"all", "dev"}
    assert all(map(extras.is_installed, extras.EXTRAS))


def test_no_other_module_spells_a_command_that_installs_iterant():
    sources = [path for path in ROOT.glob("src/**/*.py") if path.name != "extras.py"]
    assert [path.name for path in sources if re.search(r"iterant\[\w", path.read_text())] == []


@pytest.fixture
def installed(wheel, tmp_path, monkeypatch):
    """Lays out what an installer leaves, in an environment that has only the extra xlsx."""

    def lay_out(origin, installer="pip", files=None, place="venvs/iterant"):
        prefix = tmp_path / place
        with zipfile.ZipFile(wheel) as archive:
            name = next(name for name in archive.namelist() if name.endswith("/METADATA"))
            record = Path(archive.extract(name, prefix)).parent
        (record / "INSTALLER").write_text(f"{installer}\n")
        if origin:
            (record / "direct_url.json").write_text(json.dumps(origin))
        for name, text in (files or {}).items():
            (prefix / name).write_text(text)
        monkeypatch.syspath_prepend(prefix)
        monkeypatch.setattr(sys, "prefix", str(prefix))
        monkeypatch.setattr(sys, "executable", "/env/python")
        monkeypatch.setattr(extras, "is_installed", lambda extra: extra == "xlsx")

    return lay_out


@pytest.mark.parametrize(
    ("installer", "files", "command", "wanted"),
    [
        ("pip", None, "/env/python -m pip install", "[web]"),
        ("uv", None, "uv pip install --python /env/python", "[web]"),
        ("pip", PIPX, "pipx install --force", "[web,xlsx]"),
        ("uv", PIPX, "pipx install --force", "[web,xlsx]"),
        ("uv", UV_TOOL, "uv tool install", "[web,xlsx]"),
    ],
)
@pytest.mark.parametrize("kind", ["clone", "editable", "wheel", "git", "tag"])
def test_the_command_names_the_installer_and_the_source(
    installed, wheel, tmp_path, installer, files, command, wanted, kind
):
    clone = tmp_path / "Jo's clone"
    clone.mkdir()
    origin, source = {
        "clone": ({"url": clone.as_uri(), "dir_info": {}}, [f"{clone}{wanted}"]),
        "editable": (
            {"url": clone.as_uri(), "dir_info": {"editable": True}},
            ["--editable", f"{clone}{wanted}"],
        ),
        "wheel": ({"url": wheel.as_uri(), "archive_info": {}}, [f"{wheel}{wanted}"]),
        "git": (GIT, [f"iterant{wanted} @ git+https://example.com/iterant"]),
        "tag": (
            GIT | {"vcs_info": GIT["vcs_info"] | {"requested_revision": "v1"}},
            [f"iterant{wanted} @ git+https://example.com/iterant@v1"],
        ),
    }[kind]
    installed(origin, installer, files)
    assert shlex.split(extras.install_command("web")) == [*command.split(), *source]


@pytest.mark.parametrize("origin", [None, {"url": "file:///gone/iterant.whl", "archive_info": {}}])
@pytest.mark.parametrize(
    ("files", "command"),
    [
        (None, "/env/python -m pip install"),
        (PIPX, "pipx inject iterant"),
        (UV_TOOL, "uv pip install --python /env/python"),
    ],
)
def test_with_no_source_the_command_names_what_the_extra_requires(
    installed, origin, files, command
):
    installed(origin, files=files)
    packages = shlex.split(extras.install_command("fleet").removeprefix(command))
    assert [re.split("[<>]", each)[0] for each in packages] == ["psycopg[binary]", "temporalio"]


def test_packages_that_were_added_to_a_uv_tool_are_not_dropped(installed):
    installed(GIT, "uv", {"uv-receipt.toml": UV_RECEIPT.replace("}", '}, { name = "my-tools" }')})
    assert extras.install_command("web").startswith("uv pip install --python /env/python 'ddgs")


def test_under_uvx_the_command_leaves_the_cache_alone(installed):
    installed(GIT, "uv", place="uv/archive-v0/abc")
    assert extras.install_command("web").startswith("uv tool install 'iterant[web,xlsx] @ git+")


def test_on_windows_the_quotes_are_double(installed, monkeypatch):
    installed(GIT, files=PIPX)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        command = extras.add_packages_command(["ddgs>=9"])
    assert command == 'pipx inject iterant "ddgs>=9"'
