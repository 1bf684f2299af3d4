"""Telling criteria that nobody could evaluate from those that are only a matter of judgement."""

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


def is_vague(words: str) -> bool:
    """True for praise with at most a topic beside it, such as "handles errors properly"."""
    if _CONCRETE.search(words) or not _VAGUE.search(words):
        return False
    return len(re.findall(r"\w+", _FILLER.sub(" ", _VAGUE.sub(" ", words)))) <= 2
