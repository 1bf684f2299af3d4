"""The changed files, in the forms that a judge can inspect."""

import base64
import mimetypes
import shlex
import shutil
from collections.abc import Sequence

from iterant.checks.judge import Exhibit
from iterant.engine.commands import Commands
from iterant.engine.files import Files
from iterant.models.base import Image

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
LARGEST_IMAGE = 5_000_000  # bytes; providers refuse more
MOST_FILES = 30
BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
# The page is a model's work: it gets no network, and runs inside the run's own sandbox, where
# the browser's sandbox cannot start.
BROWSER_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --disable-dev-shm-usage --hide-scrollbars"
    " --window-size=1280,1024 --host-resolver-rules='MAP * ~NOTFOUND'"
    ' --user-data-dir="$TMPDIR/profile" --screenshot="$TMPDIR/page.png"'
)


async def file_exhibits(
    files: Files, commands: Commands, snapshot: str, paths: Sequence[str], *, images: bool
) -> list[Exhibit]:
    exhibits = []
    for path in paths[:MOST_FILES]:
        content = files.snapshots.read(snapshot, path)
        media_type = mimetypes.guess_type(path)[0] or ""
        if content is None:
            exhibits.append(Exhibit(f"The file {path} was deleted"))
        elif media_type in IMAGE_TYPES and images and len(content) <= LARGEST_IMAGE:
            image = Image(media_type, base64.b64encode(content).decode())
            exhibits.append(Exhibit(f"The file {path}", image=image))
        elif (text := as_text(content)) is None:
            exhibits.append(Exhibit(f"The file {path} is not text, and cannot be shown"))
        else:
            exhibits.append(Exhibit(f"The file {path}", text))
            if images and media_type == "text/html" and (page := await _render(commands, path)):
                exhibits.append(Exhibit(f"The page {path} in a browser", image=page))
    if rest := paths[MOST_FILES:]:
        exhibits.append(Exhibit(f"{len(rest)} more files changed, and are not shown"))
    return exhibits


def as_text(content: bytes) -> str | None:
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        text = content.decode("utf-16", errors="replace")
    elif b"\0" in content:
        return None
    else:
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = content.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n")


async def _render(commands: Commands, path: str) -> Image | None:
    browser = next(filter(None, map(shutil.which, BROWSERS)), None)
    if browser is None:
        return None
    flags = f"{BROWSER_FLAGS} --no-sandbox" if commands.shell.kind else BROWSER_FLAGS
    page = shlex.quote((commands.folder / path).as_uri())
    done = await commands.shell.run(
        f'{shlex.quote(browser)} {flags} {page} && base64 <"$TMPDIR/page.png" >"$TMPDIR/page"',
        timeout=60,
        collect={"page": "page"},
    )
    encoded = "".join(done.collected.get("page", "").split())
    return Image("image/png", encoded) if encoded else None
