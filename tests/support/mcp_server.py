"""A real MCP server: `python mcp_server.py stdio|sse|streamable_http`.

Over HTTP it prints its port, and wants the header `Authorization: Bearer open-sesame`.
"""

import asyncio
import base64
import os
import socket
import subprocess
import sys

import uvicorn
from mcp.server.mcpserver import Image, MCPServer
from mcp.types import ToolAnnotations
from starlette.responses import Response

server = MCPServer("test")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def read_file(path: str) -> str:
    with open(path) as file:
        return file.read()


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def flood(size: int) -> str:
    return "start" + "x" * size + "end"


@server.tool()
def picture(data: str = "cGl4ZWxz") -> Image:
    return Image(data=base64.b64decode(data), format="png")


@server.tool()
async def hang() -> str:
    await asyncio.Event().wait()


@server.tool()
def die() -> str:
    print("out of cheese", file=sys.stderr, flush=True)
    os._exit(1)


@server.tool()
def spawn() -> str:
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
    return f"{os.getpid()} {child.pid}"


def serve_http(app):
    async def guarded(scope, receive, send):
        allowed = scope["type"] != "http" or (
            (b"authorization", b"Bearer open-sesame") in scope["headers"]
        )
        await (app if allowed else Response(status_code=401))(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(guarded, log_level="critical")).run([listener])


if __name__ == "__main__":
    if sys.argv[1] == "stdio":
        print("A banner that is not JSON", flush=True)
        print("\x1b[31mnoise", file=sys.stderr, flush=True)
        server.run()
    else:
        serve_http(server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app())
