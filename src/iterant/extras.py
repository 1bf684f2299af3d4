"""The optional parts of iterant, and the command that adds one to this very copy.

iterant is in no package index, where its bare name would find nothing or a stranger's package.
So a command names the place that this copy came from, or else only what the extra requires.
"""

import importlib.util
import json
import re
import shlex
import sys
import tomllib
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from iterant.errors import UsageError


class Extra(NamedTuple):
    purpose: str
    modules: str


EXTRAS = {
    "local": Extra("the embedded model", "xllamacpp huggingface_hub gguf numpy"),
    "ui": Extra("the page", "starlette uvicorn"),
    "server": Extra("iterant serve", "a2a sse_starlette starlette uvicorn"),
    "mcp": Extra("MCP", "mcp"),
    "web": Extra("web search", "ddgs"),
    "otel": Extra("tracing", "opentelemetry.sdk opentelemetry.exporter.otlp.proto.http"),
    "xlsx": Extra("Excel sheets", "openpyxl"),
    "postgres": Extra("a PostgreSQL store", "psycopg"),
    "fleet": Extra("Temporal workers", "temporalio"),
}
Installer = Literal["pip", "uv pip", "pipx", "uv tool"]


def is_installed(extra: str) -> bool:
    try:
        return all(map(importlib.util.find_spec, EXTRAS[extra].modules.split()))
    except ModuleNotFoundError:  # a dotted name's parent
        return False


def require(extra: str, subject: str, other_way: str = "") -> None:
    if not is_installed(extra):
        raise UsageError(needs(extra, subject, other_way))


def needs(extra: str, subject: str, other_way: str = "") -> str:
    """The command comes last, with no full stop, so that it can be copied."""
    way = f"{other_way}, or install it" if other_way else "Install it"
    return f"{subject} needs the {extra} extra. {way} with: {install_command(extra)}"


def install_command(*extras: str) -> str:
    tool = installer()
    # These two make the environment anew, so they must be told again of what it has.
    if tool in ("pipx", "uv tool"):
        source = _source([name for name in EXTRAS if name in extras or is_installed(name)])
    else:
        source = _source(extras)
    if source is None or _has_other_packages():
        return add_packages_command(_requirements(extras))
    if tool == "pipx":
        return _joined("pipx", "install", "--force", *source)
    if tool == "uv tool":
        return _joined("uv", "tool", "install", *source)
    return add_packages_command(source)


def add_packages_command(packages: Sequence[str]) -> str:
    """Into the environment that iterant runs in, which is seldom that of the `pip` on the PATH."""
    tool = installer()
    if tool == "pipx":
        return _joined("pipx", "inject", Path(sys.prefix).name, *packages)
    if tool == "pip":
        return _joined(sys.executable, "-m", "pip", "install", *packages)
    return _joined("uv", "pip", "install", "--python", sys.executable, *packages)


def installer() -> Installer:
    prefix = Path(sys.prefix)
    # `pipx run` and `uvx` run from a cache, and get the command for a lasting install.
    if (prefix / "pipx_metadata.json").exists():
        return "pipx"
    if (prefix / "uv-receipt.toml").exists() or prefix.parent.name.startswith("archive-v"):
        return "uv tool"
    return "uv pip" if _recorded("INSTALLER").strip() == "uv" else "pip"


def _source(extras: Sequence[str]) -> list[str] | None:
    """An installer's arguments for the place that it recorded (PEP 610), unless that is gone."""
    from urllib.request import url2pathname

    origin = json.loads(_recorded("direct_url.json") or "{}")
    if not (url := origin.get("url")):
        return None
    wanted, parts = f"[{','.join(extras)}]", urlsplit(url)
    path = url2pathname(parts.path) if parts.scheme == "file" else None
    if path and not Path(path).exists():
        return None
    if vcs := origin.get("vcs_info"):
        revision = vcs.get("requested_revision")
        url = f"{vcs['vcs']}+{url}" + (f"@{revision}" if revision else "")
    elif path:
        return ["--editable"] * origin.get("dir_info", {}).get("editable", False) + [path + wanted]
    return [f"iterant{wanted} @ {url}"]


def _has_other_packages() -> bool:
    """Whether `uv tool install --with` added some, which a new install would drop."""
    receipt = Path(sys.prefix, "uv-receipt.toml")
    tool = tomllib.loads(receipt.read_text("utf-8")).get("tool", {}) if receipt.exists() else {}
    return len(tool.get("requirements", ())) > 1


def _requirements(extras: Sequence[str]) -> list[str]:
    """The build has spelt out each extra that names another."""
    lines = re.findall(r"(?m)^Requires-Dist: (.+); extra == ['\"](\w+)", _recorded("METADATA"))
    return list(dict.fromkeys(requirement for requirement, extra in lines if extra in extras))


def _recorded(name: str) -> str:
    try:
        return metadata.distribution("iterant").read_text(name) or ""
    except metadata.PackageNotFoundError:
        return ""


def _joined(*words: str) -> str:
    if sys.platform != "win32":
        return shlex.join(words)
    # cmd.exe knows no single quotes.
    return " ".join(word if re.fullmatch(r"[\w\\/:.-]+", word) else f'"{word}"' for word in words)
