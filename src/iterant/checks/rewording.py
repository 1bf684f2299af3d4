"""Which criteria a model should reword, and whether its rewording can be trusted.

Vague words are made concrete, and words that come close to a rule are put as one. A model asked to
turn "under 50 words and upbeat" into a rule will happily drop "upbeat", and the run would then be
verified on half a criterion. So code decides: every word of the original must be one that rules
can express, and the numbers, quotations, units and direction must all carry over.
"""

import re

_VAGUE = re.compile(
    r"\b(?:good|great|nice(?:ly)?|fine|ok(?:ay)?|better|best|decent|excellent|perfect|awesome|cool"
    r"|professional(?:ly)?|polished|elegant|beautiful|pretty|attractive|appealing|modern|slick"
    r"|clean(?:ly)?|tidy|neat|solid|robust|reliable|quality|proper(?:ly)?|correctly|gracefully"
    r"|appropriate(?:ly)?|reasonabl[ey]|sensible|effective|impressive|engaging|compelling"
    r"|interesting|maintainable|readable|idiomatic|intuitive|usable|well|works?|working"
    r"|(?:user|production)[ -](?:friendly|ready|grade)|best practices|makes? sense)\b",
    re.I,
)
_FILLER = re.compile(
    r"\b(?:it|its|the|an?|is|are|be|should|must|has|have|to|and|very|really|just|of|high|looks?"
    r"|sounds?|feels?|reads?|seems?|written|everything|all|as|expected|enough|overall|follows?"
    r"|result|output|text|response|answer|code)\b",
    re.I,
)
# "Mentions her work" names something to look for, whatever its other words.
_CONCRETE = re.compile(
    r"[\d\"“`]|\b(?:mentions?|contains?|includes?|names?|lists?|says?|states?|explains?|cites?"
    r"|describes?|avoids?|starts?|ends?|about|on|with|when|for|if)\b",
    re.I,
)

_QUOTED = re.compile(r"\"([^\"]+)\"|“([^”]+)”|(?<!\w)['‘]([^'’]+)['’](?!\w)|`([^`]+)`")
_NUMBERS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
    " sixteen seventeen eighteen nineteen twenty"
)
_NUMBER_WORDS = {word: number for number, word in enumerate(_NUMBERS.split())} | {
    "single": 1,
    "dozen": 12,
    "thirty": 30,
    "forty": 40,
    "fifty": 50,
    "hundred": 100,
}
_KINDS = {
    "filler": "a an the it its this that is are be been must should shall has have needs need to"
    " of in at on by for with please keep make sure ensure stay stays remain remains use uses using"
    " write written response answer reply text output result whole entire total overall altogether"
    " length long count number than or all go goes run runs come comes fit fits there somewhere"
    " anywhere ever any does do can may will you your phrase term point points mark marks",
    "not": "no not never without avoid avoids omit omits exclude excludes forbid forbidden banned"
    " free nowhere dont doesnt cannot cant mustnt shouldnt absent",
    "below": "under below fewer less shorter shy beneath",
    "above": "over above more longer exceed exceeds exceeding beyond past",
    "at most": "most max maximum cap capped limit limited within tops ceiling",
    "at least": "least min minimum floor",
    "exactly": "exactly precisely",
    "contains": "contain contains include includes appear appears occur occurs feature features"
    " present",
    "starts": "start starts begin begins open opens opening",
    "ends": "end ends finish finishes close closes closing conclude concludes",
    "words": "word words",
    "lines": "line lines",
    "sentences": "sentence sentences",
    "paragraphs": "paragraph paragraphs",
    "bullets": "bullet bullets",
    "characters": "character characters chars",
    "commas": "comma commas",
    "exclamation": "exclamation",
    "digits": "digit digits numerals",
    "emoji": "emoji emojis",
}
_KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words.split()}
_NEGATED = {"above": "at most", "below": "at least"}
_BOUNDS = {"below", "above", "at most", "at least", "exactly"}

_Gist = tuple[frozenset[str], tuple[int, ...], tuple[str, ...]]


def is_vague(words: str) -> bool:
    """True for praise with at most a topic beside it, such as "handles errors properly"."""
    if _CONCRETE.search(words) or not _VAGUE.search(words):
        return False
    return len(re.findall(r"\w+", _FILLER.sub(" ", _VAGUE.sub(" ", words)))) <= 2


def could_be_a_rule(words: str) -> bool:
    return _gist(words) is not None


def says_the_same(words: str, reworded: str) -> bool:
    gist = _gist(words)
    return gist is not None and gist == _gist(reworded)


def plainly_differs(words: str, reworded: str) -> bool:
    """True only where code can read both, as with "under 10" put as "at most 10"."""
    gists = {_gist(words), _gist(reworded)}
    return None not in gists and len(gists) > 1


def _gist(words: str) -> _Gist | None:
    """What the words say, or None if they say anything that is not accounted for here."""
    quoted = tuple("".join(groups) for groups in _QUOTED.findall(words))
    rest = re.sub(r"['’]|(?<=\d),(?=\d{3})", "", _QUOTED.sub(" ", words).lower())
    if re.search(r"[^\w\s.,:()-]", rest):
        return None
    kinds, numbers = [], []
    for word in re.findall(r"\w+", rest):
        if word.isdecimal() or word in _NUMBER_WORDS:
            numbers.append(int(word) if word.isdecimal() else _NUMBER_WORDS[word])
        elif word in _KIND_OF:
            kinds.append(_KIND_OF[word])
        else:
            return None
    # With two of anything, which goes with which is more than a bag of words can tell.
    if len(numbers) + len(quoted) > 1 or kinds.count("not") > 1:
        return None
    said = set(kinds) - {"filler", "contains"}
    if quoted and not said & {"starts", "ends"}:
        said -= {"words"}  # as in: the word "bread"
    for strict, inclusive in _NEGATED.items():
        if {"not", strict} <= said:
            said = said - {"not", strict} | {inclusive}
    if numbers and not said & _BOUNDS:
        said.add("exactly")
    return (frozenset(said), tuple(numbers), quoted) if said or quoted else None
