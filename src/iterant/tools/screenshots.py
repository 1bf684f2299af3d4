"""HTML and SVG files as a browser draws them, for the worker and for a judge."""

import base64
import shlex
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from iterant.errors import UsageError
from iterant.sandbox import Shell
from iterant.threads import in_thread
from iterant.tools.base import Tool, ToolResult
from iterant.tools.functions import function_tool
from iterant.tools.images import image_result

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
# The page is a model's work: it gets no network, and runs inside the run's own sandbox, where
# the browser's sandbox cannot start.
BROWSER_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --disable-dev-shm-usage --hide-scrollbars"
    " --window-size=1280,1024 --host-resolver-rules='MAP * ~NOTFOUND'"
    ' --user-data-dir="$TMPDIR/profile" --screenshot="$TMPDIR/page.png"'
)


def find_browser() -> str | None:
    return next(filter(None, map(shutil.which, BROWSERS)), None)


async def screenshot(shell: Shell, file: Path) -> str:
    """A PNG in base64. Empty where there is no browser, or it fails."""
    if (browser := find_browser()) is None:
        return ""
    flags = f"{BROWSER_FLAGS} --no-sandbox" if shell.kind else BROWSER_FLAGS
    page = shlex.quote(file.as_uri())
    done = await shell.run(
        f'{shlex.quote(browser)} {flags} {page} && base64 <"$TMPDIR/page.png" >"$TMPDIR/page"',
        timeout=60,
        collect={"page": "page"},
    )
    return "".join(done.collected.get("page", "").split())


def view_page_tool(shell: Shell, resolve: Callable[[str], Path]) -> Tool:
    async def view_page(path: str) -> ToolResult:
        """See an HTML or SVG file as a browser with no network draws it."""
        file = resolve(path)
        if file.suffix.lower() not in (".html", ".htm", ".svg") or not file.is_file():
            raise UsageError(f"There is no HTML or SVG file {path}.")
        if not (encoded := await screenshot(shell, file)):
            raise UsageError(f"The browser could not draw {path}.")
        return await in_thread(lambda: image_result(base64.b64decode(encoded), "The page"))

    return replace(function_tool(view_page), read_only=True)
