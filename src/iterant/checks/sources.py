"""`cites its sources`: the result has links, and each is a page that the run fetched."""

import re
from collections.abc import Collection, Iterable

from iterant.checks.base import Criterion, Evaluation
from iterant.wording import one_line, some

MEANING = "has links, each to a page that was read with fetch_url in this run"
MOST_SHOWN = 20

_SOURCES = (
    r"(?:(?:all (?:of )?)?(?:(?:its|your|their|the) )?(?:web )?sources|(?:each|every) source)"
)
_WITH_LINKS = r"(?: (?:with|as|by|using) (?:links|urls?))?"
_WORDS = re.compile(
    r"(?:(?:it|(?:the )?(?:answer|reply|result|report|summary|text)) )?"
    r"(?:(?:must|should|always|please) )*"
    rf"(?:(?:cites?|citing|links?(?: to)?|(?:with|has|includes?) links to) {_SOURCES}"
    rf"|{_SOURCES} (?:is |are |(?:must|should) be )?(?:cited|linked)){_WITH_LINKS}",
    re.I,
)


def sources_criterion(words: str) -> Criterion | None:
    """None for any words that ask for more, or for something else: a judge reads those."""
    if not _WORDS.fullmatch(" ".join(words.split()).rstrip(".!")):
        return None
    return Criterion(words, "sources", {"rule": "sources"}, MEANING)


def check_sources(
    texts: Iterable[str], fetched: Collection[str], earlier: Iterable[str] = ()
) -> Evaluation:
    """Links in the `earlier` texts were there before the work, so it need not have read them."""
    from iterant.checks.links import links_in, page_of

    read = set(map(page_of, fetched))
    old = {page_of(link[0]) for text in earlier for link in links_in(text)}
    good: set[str] = set()
    bad: dict[str, str] = {}
    for readings in (link for text in texts for link in links_in(text)):
        if pages := read.intersection(map(page_of, readings)):
            good.add(min(pages))
        elif (page := page_of(readings[0])) not in old:
            bad.setdefault(page, one_line(readings[0], 300))
    total = len(good) + len(bad)
    if total and not bad:
        links = "1 link, to a page" if total == 1 else f"{total:,} links, each to a page"
        return Evaluation(True, f"{links} that was fetched", 1.0)
    detail = f"Fetched: {some(list(fetched), MOST_SHOWN)}" if fetched else "No page was fetched."
    if not total:
        fix = "Read your sources with fetch_url, and give the full URL of each that you used."
        return Evaluation(False, "no source is linked", fix=fix, detail=detail)
    unread = list(bad.values())
    return Evaluation(
        False,
        f"never fetched: {some(unread, 3)} ({len(bad):,} of {total:,} linked)",
        len(good) / total,
        fix="Read each with fetch_url, or take out the link and whatever rests on it.",
        detail=f"Not fetched: {some(unread, MOST_SHOWN)}\n" * (len(unread) > 3) + detail,
        excerpts=tuple(unread[:3]),
    )
