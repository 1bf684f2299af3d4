"""The `shell` tool."""

from iterant.sandbox import Shell
from iterant.tools.base import Tool, ToolResult
from iterant.tools.functions import function_tool


def shell_tool(shell: Shell, *, timeout: float) -> Tool:
    async def run(command: str) -> ToolResult:
        """Run a shell command in the workspace. Each call starts afresh and ends all it started."""
        if not command.strip():
            return ToolResult("The command is empty.", is_error=True)
        done = await shell.run(command, timeout=timeout, cache="work")
        lines = [done.output.rstrip()]
        if done.timed_out:
            lines.append(f"[stopped: still running after {timeout:g} seconds]")
        elif done.exit_code or not lines[0]:
            lines.append(f"[exit code {done.exit_code}]")
        if done.blocked:
            lines.append(f"[{done.blocked}]")
        return ToolResult("\n".join(filter(None, lines)), is_error=done.exit_code != 0)

    return function_tool(run, name="shell")
