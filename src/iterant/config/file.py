"""A config file that has been read and checked as a whole, and what it asks of a run."""

import difflib
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from iterant.agents import agent_for
from iterant.config.masking import keys_of, mask, mask_text
from iterant.config.mcp_json import read_settings
from iterant.config.reader import Location, Reader
from iterant.config.settings import IterativeConfig, Memory, Server, Serving, Settings
from iterant.errors import UsageError
from iterant.models.providers import PROVIDERS
from iterant.models.registry import base_url_in_use
from iterant.options import OPTIONS, STRATEGIES
from iterant.text_files import read_text_file
from iterant.tools.base import TOOL_REFERENCE, McpServer, ToolSources
from iterant.yaml_tree import Problem

MAX_BYTES = 512 * 1024

_AGENTUP_KEYS = {name: tuple(o.agentup.split(".")) for name, o in OPTIONS.items() if o.agentup}
# These say the same as a top-level key. The others are for goal runs only, where they beat one.
_SYNONYMS = {name: at for name, at in _AGENTUP_KEYS.items() if at[0] in ("ai_provider", "ai")}
_WORKER_OPTIONS = ("model", "base_url", "api_key", "agent")
_PROVIDERS = ("local", *PROVIDERS)
_OTHER_PROVIDER_NAMES = {"google": "gemini", "azure-openai": "azure", "claude": "anthropic"}
_SCRIPT_ENDINGS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".jar")
_TOOL_KEYS = (("tools",), ("allow_private_hosts",), ("mcp", "enabled"), ("mcp", "client_enabled"))


@dataclass(frozen=True)
class Config:
    path: Path
    settings: Settings
    _reader: Reader = field(repr=False)
    named_by_user: bool = False  # and not merely found, as in a repository that was cloned
    usual: Path | None = None  # the file that would be read if none were named

    @classmethod
    def read(cls, path: Path, *, named_by_user: bool, usual: Path | None = None) -> Self:
        text = read_text_file(path, limit=MAX_BYTES)
        reader = Reader()
        try:
            settings = read_settings(text, path, reader)
            _check(settings, reader)
            if not named_by_user:
                _check_workspace_is_inside(settings, reader, path.parent)
        except Problem as problem:
            raise UsageError(f"{path}, line {problem.line}: {problem}") from None
        return cls(path.absolute(), settings, reader, named_by_user, usual)

    @property
    def name(self) -> str | None:
        return self.settings.name

    @property
    def agent_type(self) -> str:
        return self.settings.agent_type

    def strategy(self) -> str:
        """What `iterant run` does."""
        if self.named_by_user and self.settings.agent:
            return OPTIONS["agent"].strategies[0]
        self._need_variables(("agent_type",))
        return "goal" if self.agent_type == "iterative" else "ask"

    @property
    def iterative_config(self) -> IterativeConfig:
        return self.settings.iterative_config

    @property
    def memory(self) -> Memory:
        return self.settings.memory

    @property
    def warnings(self) -> list[str]:
        """All that `validate` reports."""
        unset = [
            f"{self.path.name}, line {place.line}: {place.key} needs {variable}, which is not set."
            for place, variable in sorted(self._reader.unset, key=lambda pair: pair[0].line)
            if not self._is_switched_off(place.location)
        ]
        return [*self.run_warnings, *self.left_out(), *unset]

    @property
    def run_warnings(self) -> list[str]:
        """The warnings that matter to a run, where an unset variable is an error or is unused."""
        ignored = list(dict.fromkeys(self._reader.ignored))
        warnings = [
            f"{self.path.name}, line {place.line}: {place.key} is ignored, "
            "because only command-line flags can change the sandbox."
            for place in self._reader.flags_only
        ]
        if ignored:
            warnings.append(f"{self.path.name}: iterant does not act on {', '.join(ignored)}.")
        is_for_servers = self._reader.only_servers or self.path.name.endswith("mcp.json")
        if is_for_servers and not any(server.enabled for server in self.settings.mcp.servers):
            warnings.append(f"{self.path.name} gives no tools: it has no enabled MCP server.")
        if self._reader.only_servers and (usual := self.usual) and usual.absolute() != self.path:
            warnings.append(f"{usual.name} is not read, because --config names {self.path.name}.")
        return warnings

    @property
    def unconfined(self) -> list[str]:
        """The options with which the file would reach outside the sandbox."""
        return [
            name
            for name, option in OPTIONS.items()
            if option.config and option.unconfined and (value := self._written((name,)))
            if option.unconfined is True or option.unconfined(value)
        ]

    def left_out(self, strategy: str | None = None, overridden: Collection[str] = ()) -> list[str]:
        """A sentence for each of those that a run does without, though nothing replaces it."""
        sentences = []
        for name in self.unconfined:
            if name in overridden or (name == "agent" and "model" in overridden):
                continue
            option, place = OPTIONS[name], self._reader.places[name,]
            if strategy and not option.is_taken_by(strategy):
                if not STRATEGIES[strategy].works:
                    continue
                why = f"it is only for {' and '.join(option.strategies)}"
            elif self.named_by_user:
                continue
            else:
                why = (
                    "it reaches outside the sandbox. If you trust this file, "
                    f"pass --config {self.path.name}; or give {option.flag} yourself"
                )
            where = f"{self.path.name}, line {place.line}"
            sentences.append(f"{where}: {place.key} is left out, because {why}.")
        return sentences

    def resolved(self) -> dict[str, Any]:
        """The settings as plain data, with defaults filled in and secrets masked."""
        data = self.settings.model_dump(mode="json")
        for option, location in _SYNONYMS.items():
            if data[option] is None:
                data[option] = self._written(location)
        data["model"] = self._model()
        goal, written = data["iterative_config"], self.iterative_config.model_fields_set
        if self.settings.max_iterations and "max_iterations" not in written:
            goal["max_iterations"] = self.settings.max_iterations
        if self.settings.timeout and "timeout_minutes" not in written:
            goal["timeout_minutes"] = self.settings.timeout / 60
        for shown, server in zip(data["mcp"]["servers"], self.settings.mcp.servers, strict=True):
            shown["transport"] = _transport(server) if server.enabled else server.transport
        masked: dict[str, Any] = mask(data, self._reader.secrets)
        return masked

    def run_options(
        self, strategy: str, *, model_overridden: bool, overridden: Collection[str] = ()
    ) -> dict[str, Any]:
        """What the file sets, as keyword arguments of the Python API.

        Options named in `overridden` are left out, so their variables need not be set.
        """
        locations: list[tuple[str, Location]] = [
            (name, (name,)) for name, o in OPTIONS.items() if o.config and o.is_taken_by(strategy)
        ]
        locations += (_AGENTUP_KEYS if strategy == "goal" else _SYNONYMS).items()
        locations.append(("model", ("ai_provider", "provider")))
        options = {}
        barred = () if self.named_by_user else self.unconfined
        for name, location in locations:
            if name in (*overridden, *barred) or (model_overridden and name in _WORKER_OPTIONS):
                continue
            self._need_variables(location)
            value = self._written(location)
            if value is not None:
                options[name] = value * 60 if location[-1] == "timeout_minutes" else value
        if "model" in options:
            options["model"] = self._model()
        if "dir" in options:
            options["dir"] = _beside(self.path.parent, options["dir"])
        return options

    def tool_sources(self) -> ToolSources:
        for location in _TOOL_KEYS:
            self._need_variables(location)
        servers = []
        for index, server in enumerate(self.settings.mcp.servers):
            if not self._is_switched_off(("mcp", "servers", index)):
                self._need_variables(("mcp", "servers", index))
                servers.append(self._mcp_server(server))
        return ToolSources(
            folder=self.path.parent,
            references=tuple(self.settings.tools),
            servers=tuple(servers),
            allow_private_hosts=tuple(self.settings.allow_private_hosts),
        )

    def unread_security(self) -> list[str]:
        """The keys under `security` that iterant does not act on. Its variables must be set."""
        self._need_variables(("security",))
        return [key for key in self._reader.ignored if key.lower().startswith("security.")]

    def serving(self) -> Serving:
        self._need_variables(("server",))
        return self.settings.server

    def server_keys(self) -> list[str]:
        """The keys that its MCP servers are given."""
        return [key for server in self.settings.mcp.servers for key in keys_of(server)]

    def holds_secrets(self) -> bool:
        """Whether the file's own text has a holdout, or a key rather than a variable's name."""
        if self.settings.holdout:
            return True
        text = read_text_file(self.path, limit=MAX_BYTES)
        values = [self.settings.api_key, self.settings.ai_provider.api_key, *self.server_keys()]
        has_server_keys = "security" in self.settings.model_fields_set
        return has_server_keys or any(value and value in text for value in values)

    def program_files(self) -> list[Path]:
        """This file and the code beside it that it runs outside the sandbox.

        A run must protect them, or a model could write what the next run executes.
        """
        folder = self.path.parent
        # Protecting a file copies it to the store, even an ignored one. Being hidden guards this.
        paths = [] if self._reader.only_servers and self.holds_secrets() else [self.path]
        for reference in self.settings.tools:
            place = reference.rpartition(":")[0]
            module = place.replace(".", "/")
            if place:
                names = (place, f"{module}.py", f"{module}/__init__.py")
                paths += [_beside(folder, name) for name in names]
        for server in self.settings.mcp.servers:
            cwd = _beside(folder, server.working_dir or ".")
            scripts = [arg for arg in server.args if arg.endswith(_SCRIPT_ENDINGS)]
            paths += [_beside(cwd, name) for name in (server.command or "", *scripts)]
        return [path for path in dict.fromkeys(paths) if os.path.isfile(path)]

    def _mcp_server(self, server: Server) -> McpServer:
        return McpServer(
            name=server.name,
            transport=_transport(server),
            command=server.command or "",
            args=tuple(server.args),
            env=server.env,
            folder=_beside(self.path.parent, server.working_dir or "."),
            url=server.url or "",
            headers=server.headers,
            timeout=server.timeout,
            tool_scopes=server.tool_scopes,
            secrets=frozenset(keys_of(server)),
        )

    def _model(self) -> str | None:
        section = self.settings.ai_provider
        if section.provider is None:
            return self.settings.model or section.model
        provider = _provider_name(section.provider)
        if section.model in (None, "local") and provider == "local":
            return provider
        return f"{provider}:{(section.model or '').removeprefix(f'{provider}:')}"

    def _written(self, location: Location) -> Any:
        """The value that the file gives, never a default."""
        value: Any = self.settings
        for name in location:
            if name not in value.model_fields_set:
                return None
            value = getattr(value, str(name))
        return value

    def _is_switched_off(self, location: Location) -> bool:
        mcp = self.settings.mcp
        match location:
            case ("mcp", "servers", int(index), *_):
                return not (mcp.enabled and mcp.client_enabled and mcp.servers[index].enabled)
        return False

    def _need_variables(self, location: Location) -> None:
        for place, variable in self._reader.unset:
            if place.location[: len(location)] == location:
                raise UsageError(
                    f"{self.path}, line {place.line}: {place.key} needs {variable}, which is not "
                    f"set; set it, or give a default as ${{{variable}:-VALUE}}."
                )


def _transport(server: Server) -> str:
    if server.transport:
        return server.transport
    if server.command:
        return "stdio"
    path = (server.url or "").partition("?")[0]
    return "sse" if path.rstrip("/").endswith("/sse") else "streamable_http"


def _provider_name(written: str) -> str:
    name = written.lower().replace("_", "-")
    return _OTHER_PROVIDER_NAMES.get(name, name)


def _check(settings: Settings, reader: Reader) -> None:
    """Faults that no single value shows: keys that contradict or need each other."""
    _check_model(settings, reader)
    _check_model_names(settings, reader)
    _check_url(settings.server.url, ("server", "url"), reader)
    for index, reference in enumerate(settings.tools):
        if _is_set(reader, "tools", index) and not TOOL_REFERENCE.fullmatch(reference):
            raise reader.places["tools", index].problem(
                "must be file.py:function, module:function, an entry point's name or fetch_url."
            )
    names = set()
    for index, server in enumerate(settings.mcp.servers):
        at = ("mcp", "servers", index)
        if server.enabled:
            if server.name in names:
                raise reader.places[(*at, "name")].problem("is another server's too; change one.")
            names.add(server.name)
            _check_server(server, at, reader)


def _check_workspace_is_inside(settings: Settings, reader: Reader, folder: Path) -> None:
    """The sandbox lets commands write to the workspace, so `dir: /` would undo it."""
    if settings.dir and not _beside(folder, settings.dir).is_relative_to(folder.resolve()):
        raise reader.places["dir",].problem(
            "is outside this file's folder, which would widen the sandbox; "
            "pass --dir, or name the file with --config."
        )


def _beside(folder: Path, path: str) -> Path:
    return Path(os.path.realpath(folder / os.path.expanduser(path)))


def _is_set(reader: Reader, *location: str | int) -> bool:
    return all(place.location != location for place, _ in reader.unset)


def _check_model(settings: Settings, reader: Reader) -> None:
    for ours, (section, theirs) in _SYNONYMS.items():
        if None not in (getattr(settings, ours), getattr(getattr(settings, section), theirs)):
            raise reader.places[ours,].problem(f"is also set as {section}.{theirs}; keep one.")
    _check_url(settings.base_url, ("base_url",), reader)
    _check_url(settings.ai_provider.base_url, ("ai_provider", "base_url"), reader)
    written = settings.ai_provider.provider
    if written is None or not _is_set(reader, "ai_provider", "provider"):
        return
    place, provider = reader.places["ai_provider", "provider"], _provider_name(written)
    if provider not in _PROVIDERS:
        close = difflib.get_close_matches(provider[:80], _PROVIDERS, n=1, cutoff=0.7)
        remedy = f"did you mean {close[0]}?" if close else "for others, use openai and a base_url."
        raise place.problem(f"must be one of {', '.join(_PROVIDERS)}; {remedy}")
    if settings.model:
        raise place.problem("is set beside a top-level model; keep one.")
    if provider != "local" and not settings.ai_provider.model:
        raise place.problem("has no model beside it; add one.")


def _check_model_names(settings: Settings, reader: Reader) -> None:
    # Only whether there is a server matters to a name; its address may wait on a variable.
    server = "http://localhost" if settings.base_url or settings.ai_provider.base_url else None
    for key in ("model", "judge", "fallback", "escalate"):
        if (name := getattr(settings, key)) and _is_set(reader, key):
            if key == "judge" and agent_for(name):
                continue
            try:
                base_url_in_use(name, server)
            except UsageError as error:
                reason = mask_text(str(error), reader.secrets)
                raise reader.places[key,].problem(f"cannot be used. {reason}") from None


def _check_server(server: Server, at: Location, reader: Reader) -> None:
    if server.transport is None and bool(server.command) == bool(server.url):
        raise reader.places[at].problem("needs either a command or a url; give exactly one.")
    needed = "command" if server.transport == "stdio" else "url"
    if server.transport and not getattr(server, needed):
        raise reader.places[at].problem(f"has no {needed}, which {server.transport} needs; add it.")
    _check_url(server.url, (*at, "url"), reader)
    for name, value in server.headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or re.search("[^ -~]", value):
            raise reader.places[(*at, "headers", name)].problem(
                "is not a valid header; use one line of ASCII, and no space in its name."
            )


def _check_url(url: str | None, at: Location, reader: Reader) -> None:
    if url is None or not _is_set(reader, *at):
        return
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise reader.places[at].problem("must be a URL that starts with http:// or https://.")
