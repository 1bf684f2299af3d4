"""The MCP SDK's own client, connected to a real `iterant mcp`."""

from mcp import Client, StdioServerParameters
from support.command import BIN, environment


def connect(*flags, cwd, mode="auto", **variables):
    server = StdioServerParameters(
        command=str(BIN / "iterant"),
        args=["mcp", *map(str, flags)],
        cwd=cwd,
        env=environment(**variables),
    )
    return Client(server, mode=mode, read_timeout_seconds=300)


def text_of(result):
    return result.content[0].text


async def refused(client, tool, **arguments):
    """The sentence that a call was refused with."""
    result = await client.call_tool(tool, arguments)
    assert (result.is_error, result.structured_content) == (True, None), text_of(result)
    return text_of(result)


async def outcome_of(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, text_of(result)
    return result.structured_content
