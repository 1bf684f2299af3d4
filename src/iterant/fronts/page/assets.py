"""The page's static files."""

import functools
from importlib import resources

MEDIA_TYPES = {
    "css": "text/css",
    "html": "text/html",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}
# Trusted Types with no policy make the browser refuse any string as markup or code.
LOCKED_DOWN = (
    "default-src 'none'; base-uri 'none'; form-action 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)


@functools.cache
def assets() -> dict[str, str]:
    folder = resources.files("iterant.fronts.page") / "static"
    wanted = [file for file in folder.iterdir() if file.name.rpartition(".")[2] in MEDIA_TYPES]
    return {file.name: file.read_text("utf-8") for file in sorted(wanted, key=lambda f: f.name)}


def media_type(name: str) -> str:
    return MEDIA_TYPES[name.rpartition(".")[2]]
