"""A web page's HTML as Markdown, with its content first and its menus last.

A small page can ask for gigabytes of Markdown, with a table that is both wide and long. So this
file is run as a process that has a memory limit and can be killed: HTML in, Markdown out.
"""

import contextlib
import re
import sys
from dataclasses import replace

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

MAX_CHARACTERS = 4 * 1024 * 1024
MAX_MEMORY = 1 << 30

_FRONT_MATTER = re.compile(r"---\n(.*?)\n---(?:\n|$)", re.S)
# What tells whether a page is worth citing. The rest is for browsers and for previews.
_WORTH_KNOWING = re.compile(r"(?i)(title|meta-author|meta-\S*(date|published|modified)\S*): ")


def markdown(html: str, url: str) -> str:
    options = ConversionOptions(
        base_url=url,
        preprocessing=PreprocessingOptions(enabled=False),
        hidden_content="reachable",
        skip_images=True,
        compact_tables=True,
    )
    whole = _converted(html, options)
    # Some sites put the whole page in a form.
    content = _converted(
        html, replace(options, preprocessing=PreprocessingOptions(remove_forms=False))
    )
    # A menu's links lead to the site's other pages, and the library may mistake text for a menu.
    kept = set(content.splitlines())
    menus = [line for line in whole.splitlines() if line.strip() and line not in kept]
    if head := _FRONT_MATTER.match(content):
        facts = filter(_WORTH_KNOWING.match, head[1].splitlines())
        content = "\n".join([*facts, content[head.end() :]])
    if menus:
        content += "\n\n[The page's menus and margins:]\n" + "\n".join(menus)
    return content.strip()[:MAX_CHARACTERS]


def _converted(html: str, options: ConversionOptions) -> str:
    return (convert(html, options).content or "").strip()[: 2 * MAX_CHARACTERS]


if __name__ == "__main__":
    with contextlib.suppress(ImportError, ValueError):
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.stdout.buffer.write(markdown(sys.stdin.buffer.read().decode(), sys.argv[1]).encode())
