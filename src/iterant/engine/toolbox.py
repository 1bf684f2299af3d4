"""Running a model's tool calls, each at most once."""

from __future__ import annotations

import difflib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import groupby
from typing import TYPE_CHECKING

from iterant import events
from iterant.engine.commands import Commands
from iterant.engine.run import Run
from iterant.models.base import Message, ToolCall, ToolSpec
from iterant.models.history import CANNOT_SEE
from iterant.registry import Profile
from iterant.tools.base import Tool, ToolResult

if TYPE_CHECKING:  # a run with no files or commands starts without these
    from iterant.engine.guard import Guard

UNKNOWN = ToolResult(
    "The run was interrupted during this call, so its outcome is unknown: it may have taken "
    "effect wholly, partly or not at all. Check before you repeat it.",
    is_error=True,
)


class Toolbox:
    def __init__(
        self,
        run: Run,
        guard: Guard | None,
        commands: Commands,
        given: Sequence[Tool],
        persist: Callable[[], Awaitable[None]],
    ) -> None:
        self._persist = persist
        self._run = run
        self._guard = guard
        self._commands = commands
        self._given = given
        self._profile, self._sees = Profile(), False

    async def fit_model(self) -> None:
        """Before a model is shown `specs`. Its tools go with it, and a run may escalate."""
        model = await self._run.profile(), (await self._run.traits()).images
        if model != (self._profile, self._sees):
            self._profile, self._sees = model
            vars(self).pop("_tools", None)

    @cached_property
    def _tools(self) -> dict[str, Tool]:
        built_in = self._built_in(self._guard) if self._guard else []
        return {tool.spec.name: tool for tool in (*built_in, *self._given)}

    def _built_in(self, guard: Guard) -> list[Tool]:
        from iterant.tools.files import FileTools
        from iterant.tools.screenshots import find_browser, view_page_tool
        from iterant.tools.shell import shell_tool

        commands = self._commands
        files = self._profile.adapt(FileTools)(
            commands.folder,
            refuse_write=guard.refuse_write,
            refuse_content=guard.refuse_content,
            hidden=commands.hidden,
            secrets=self._run.dependencies.secrets,
        )
        shell = shell_tool(commands.shell, timeout=self._run.settings.check_timeout)
        # A page runs its scripts, so it is no way round a user who approves each command.
        if self._sees and not (self._profile.terse or commands.need_consent) and find_browser():
            return [shell, *files.tools(), view_page_tool(commands.shell, files.resolve)]
        return [shell, *files.tools()]

    @property
    def specs(self) -> list[ToolSpec]:
        return [tool.spec for tool in self._tools.values()]

    @property
    def has_given(self) -> bool:
        """Whether the user or the config added tools."""
        return bool(self._given)

    def is_read_only(self, name: str) -> bool:
        return name in self._tools and self._tools[name].read_only

    async def use(self, calls: Sequence[ToolCall]) -> list[Message]:
        """A result for each call, in order. Read-only calls that stand together run at once."""
        await self.fit_model()
        results: list[Message] = []
        for read_only, group in groupby(calls, lambda call: self.is_read_only(call.name)):
            jobs = [partial(self._use, call) for call in group]
            if read_only and len(jobs) > 1:
                results += await self._run.together(jobs)
            else:
                results += [await job() for job in jobs]
        return results

    async def _use(self, call: ToolCall) -> Message:
        run = self._run
        run.emit(events.ToolCalled(name=call.name, arguments=call.arguments, id=call.id))
        result, refused = await run.once(
            "tool", tuple[ToolResult, list[str]], lambda: self._call(call), about=call
        )
        if self._guard:
            self._guard.refused += [path for path in refused if path not in self._guard.refused]
        run.state.fetched += [url for url in result.fetched if url not in run.state.fetched]
        text, failed = result.text, result.is_error
        run.emit(events.ToolReturned(name=call.name, text=text, is_error=failed, id=call.id))
        return Message("tool", text, result.images, call_id=call.id, is_error=failed)

    async def _call(self, call: ToolCall) -> tuple[ToolResult, list[str]]:
        result = await self._result(call)
        if result.images and not self._sees:
            result = replace(result, text=f"{result.text}\n{CANNOT_SEE}", images=())
        if not self.is_read_only(call.name):
            await self._persist()
        # Stored with the result, so that a replay also knows which writes were refused.
        return result, list(self._guard.refused) if self._guard else []

    async def _result(self, call: ToolCall) -> ToolResult:
        if call.problem:
            return ToolResult(call.problem, is_error=True)
        tool = self._tools.get(call.name)
        if tool is None:
            near = difflib.get_close_matches(call.name, self._tools, 1) or list(self._tools)
            advice = f"use {', '.join(near)}" if near else "answer without tools"
            return ToolResult(f"There is no tool {call.name!r}; {advice}.", is_error=True)
        is_shell = call.name == "shell" and tool not in self._given
        if is_shell and not await self._commands.allows(str(call.arguments.get("command"))):
            return ToolResult("The user declined this command.", is_error=True)
        if not tool.read_only and not self._run.begin():
            return UNKNOWN
        if not is_shell:
            return await tool.call(call.arguments)
        with self._commands.watched():
            return await tool.call(call.arguments)
