"""MCP servers as Claude Code, Cursor and VS Code write them: by name, under one key."""

import contextlib
import io
import os
import re
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path

from iterant import json_tree, yaml_tree
from iterant.config.reader import Place, Reader
from iterant.config.settings import Server, Settings
from iterant.errors import UsageError
from iterant.text_files import read_text_file
from iterant.yaml_tree import Entries, Entry, Items, Node, Problem, Scalar

_HOLDERS = ("mcpServers", "servers")
_AS_WRITTEN = ("type", "transport", "command", "args", "env", "cwd", "url", "headers", "enabled")
_EDITORS_FOLDERS = (".cursor", ".vscode")
_VARIABLE = re.compile(
    r"\$\{(?:(?P<scope>env|input|config|command):(?!-))?(?P<name>[\w./-]+)(?::-[^{}]*)?\}"
)
_LEAST_MILLISECONDS = 1000  # some clients give a timeout in seconds
_MAX_ENV_BYTES = 100_000


def read_settings(text: str, path: Path, reader: Reader) -> Settings:
    """The settings of any config. Of another program's JSON, only the servers are for iterant."""
    is_theirs = re.match(r"\s*(?:```\w*\s*)?[{/]", text) and (
        path.name.endswith("mcp.json") or re.search(r'"(?:mcpServers|servers)"\s*:\s*\{', text)
    )
    tree = json_tree.parse(text) if is_theirs else yaml_tree.parse(text)
    top = _entries(tree)
    holders = [each for each in top if each.key in _HOLDERS and isinstance(each.value, Entries)]
    all_servers = top and all(_by_key(each.value).keys() & {"command", "url"} for each in top)
    if is_theirs and all_servers and not holders:  # as in a plugin of Claude Code's
        holders, top = [Entry(tree.line, "", tree)], []
    if not holders:
        return reader.settings(tree)
    others = [each for each in top if each not in holders and each.key not in ("inputs", "$schema")]
    if is_theirs:
        reader.ignored += [
            Place((), "", each.line).child(each.key, each.line).key for each in others
        ]
        reader.only_servers, others = True, []
    settings = reader.settings(Entries(tree.line, others))
    servers, source = list(settings.mcp.servers), _Source(path, _by_key(tree).get("inputs"), reader)
    for holder in holders:
        for entry in _entries(holder.value):
            place = Place((), holder.key, holder.line).child(entry.key, entry.line)
            location = ("mcp", "servers", len(servers))
            servers.append(source.server(entry, replace(place, location=location)))
    mcp = settings.mcp.model_copy(update={"servers": servers})
    with_servers: Settings = settings.model_copy(update={"mcp": mcp})
    return with_servers


class _Source:
    """One file, whose place and inputs give its variables their values."""

    def __init__(self, path: Path, inputs: Node | None, reader: Reader) -> None:
        self._reader = reader
        folder = path.absolute().parent
        project = folder.parent if folder.name in _EDITORS_FOLDERS else folder
        # A file in the home folder is for whichever project is open.
        self._project = Path.cwd() if project == Path.home() else project
        self._predefined = {
            "workspaceFolder": str(self._project),
            "workspaceRoot": str(self._project),
            "workspaceFolderBasename": self._project.name,
            "userHome": str(Path.home()),
            "pathSeparator": os.sep,
            "/": os.sep,
            "CLAUDE_PROJECT_DIR": str(self._project),
            "CLAUDE_PLUGIN_ROOT": str(folder),
        }
        declared = map(_by_key, inputs.items if isinstance(inputs, Items) else ())
        self._defaults = {_text(each.get("id")): _text(each.get("default")) for each in declared}

    def server(self, named: Entry, place: Place) -> Server:
        if not isinstance(named.value, Entries):
            raise place.problem("must be an object with a command or a url.")
        ours = [Entry(named.line, "name", Scalar(named.line, named.key))]
        for entry in named.value.entries:
            if translated := self._translated(entry):
                ours.append(translated)
            elif entry.key not in ("envFile", "disabled", "tools"):
                self._reader.ignored.append(place.child(entry.key, entry.line).key)
        server: Server = self._reader.value(Server, Entries(named.line, ours), place)
        changes: dict[str, object] = {"working_dir": str(self._in_project(server.working_dir))}
        if server.enabled and (env_file := _by_key(named.value).get("envFile")):
            in_file = self._variables_in(env_file, place.child("envFile", env_file.line))
            changes["env"] = in_file | server.env
        command = server.command or ""
        if " " in command and not os.path.exists(self._in_project(command)):  # a whole line
            with contextlib.suppress(ValueError):  # it then fails to start, under its own name
                changes["command"], *first = shlex.split(command)
                changes["args"] = [*first, *server.args]
        return server.model_copy(update=changes)

    def _translated(self, entry: Entry) -> Entry | None:
        """The entry as iterant's own config would have it, or None if that has no such entry."""
        line, value, text = entry.line, entry.value, _text(entry.value)
        match entry.key:
            case "type" if text == "local":
                return Entry(line, "type", Scalar(line, "stdio"))
            case "serverUrl" | "httpUrl":
                return Entry(line, "url", self._filled(value))
            case "disabled" if text == "true":
                return Entry(line, "enabled", Scalar(line, "false"))
            case "timeout":
                is_ms = (
                    re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", text)
                    and float(text) >= _LEAST_MILLISECONDS
                )
                return (
                    replace(entry, value=Scalar(line, str(float(text) / 1000))) if is_ms else entry
                )
            case "tools":
                names = [*map(_text, value.items)] if isinstance(value, Items) else [text]
                scopes = Entries(line, [Entry(line, name, Items(line, [])) for name in names])
                return None if "*" in names else Entry(line, "tool_scopes", scopes)
        return replace(entry, value=self._filled(value)) if entry.key in _AS_WRITTEN else None

    def _filled(self, node: Node) -> Node:
        """With the editors' variables filled in, or spelt as the environment variable to read."""
        if isinstance(node, Items):
            return replace(node, items=[*map(self._filled, node.items)])
        if isinstance(node, Entries):
            given = [each for each in node.entries if each.value != Scalar(each.value.line, None)]
            return replace(node, entries=[replace(e, value=self._filled(e.value)) for e in given])
        spelt = partial(self._spelt, line=node.line)
        return replace(node, text=node.text and _VARIABLE.sub(spelt, node.text))

    def _spelt(self, found: re.Match[str], line: int) -> str:
        name = found["name"]
        match found["scope"]:
            case None:
                return self._predefined.get(name, found[0])
            case "env":
                return found[0].replace("env:", "", 1)
            case "input":  # an editor would ask for it
                variable = re.sub(r"(?<=[a-z])(?=[A-Z])|\W|^(?=\d)", "_", name, flags=re.ASCII)
                default = self._defaults.get(name)
                return f"${{{variable.upper()}{f':-{default}' if default else ''}}}"
        raise Problem(line, f"only an editor knows {found[0][:80]}; use ${{env:NAME}} instead.")

    def _variables_in(self, env_file: Node, place: Place) -> dict[str, str]:
        from dotenv import dotenv_values

        path = self._in_project(self._reader.value(str, self._filled(env_file), place))
        try:
            text = read_text_file(path, limit=_MAX_ENV_BYTES)
        except UsageError as error:
            raise place.problem(f"cannot be used. {error}") from None
        found = dotenv_values(stream=io.StringIO(text), interpolate=False)
        return {name: value for name, value in found.items() if value is not None}

    def _in_project(self, path: str | None) -> Path:
        return self._project / os.path.expanduser(path or ".")


def _entries(node: Node | None) -> list[Entry]:
    return node.entries if isinstance(node, Entries) else []


def _by_key(node: Node | None) -> dict[str, Node]:
    return {entry.key: entry.value for entry in _entries(node)}


def _text(node: Node | None) -> str:
    return node.text or "" if isinstance(node, Scalar) else ""
