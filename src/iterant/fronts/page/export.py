"""A run as one file that opens anywhere, with no server."""

import base64
import html
import json
import re
import secrets

from iterant.fronts.page import feed
from iterant.fronts.page.assets import LOCKED_DOWN, assets, media_type
from iterant.fronts.page.diffs import Comparisons
from iterant.store.runs import Record, Store

ENTRY_MODULE = "shared.js"
_IMPORT = re.compile(r'(?<= from ")\./([\w.]+)(?=")')


def render_html(store: Store, record: Record) -> str:
    entries = store.entries(record.id)
    comparisons = Comparisons(store, record, entries)
    run = {
        "run": feed.heading(store, record, whole_path=False),
        "items": feed.items(entries),
        "comparisons": {
            f"{position}/{against}": comparisons.compare(position, against)
            for position, against in comparisons.wanted()
        },
    }
    # With no "<" in it, no text can end the element that holds it.
    data = feed.as_json(run).replace("<", "\\u003c")
    title = html.escape(record.title).encode("ascii", "xmlcharrefreplace").decode()
    sheets = re.findall(r'rel="stylesheet" href="(.+?)"', assets()["index.html"])
    nonce = secrets.token_hex(16)
    policy = f"{LOCKED_DOWN}; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:"
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="{_address("icon.svg")}">
<style nonce="{nonce}">{"".join(assets()[name] for name in sheets)}</style>
<script type="application/json" id="run">{data}</script>
<script type="importmap" nonce="{nonce}">{json.dumps({"imports": _modules()})}</script>
<script type="module" nonce="{nonce}">import "{ENTRY_MODULE}";</script>
</head>
<body><noscript>This page needs JavaScript.</noscript><div id="page"></div></body>
</html>
"""


def _modules() -> dict[str, str]:
    found, waiting = {}, [ENTRY_MODULE]
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name] = _address(name)
            waiting += _IMPORT.findall(assets()[name])
    return found


def _address(name: str) -> str:
    # A data: address has no folder, so its imports go by bare names through the import map.
    source = _IMPORT.sub(r"\1", assets()[name])
    return f"data:{media_type(name)};base64,{base64.b64encode(source.encode()).decode()}"
