"""The rules inside longer words, as `under 50 words` is in `upbeat and under 50 words`.

They are what the words demand at the least, so they can fail a result and never pass it. A demand
is taken whole only where it must be about the whole result. Where it may be about a part, only
what that part must have is taken, since the whole then has it too.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from iterant.checks.base import Criterion
from iterant.checks.phrases import MAX_CHARACTERS, MAX_WORDS, Reader
from iterant.checks.phrases.clause import Literals
from iterant.checks.rules import rule_criterion
from iterant.checks.rules.base import Spec
from iterant.errors import UsageError


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?i)\b(?:{pattern})(?!\w)")


_MODAL = r"must|should|shall|has to|needs to"
_REPLY = r"your (?:whole |entire )?(?:response|reply|answer)"
_PIECE = (
    r"(?:the|your) (?:whole |entire )?(?:essay|poem|story|song|letter|e-?mail|(?:blog )?post"
    r"|article|summary|report|review|speech|tweet|joke|note|description)"
)
_SENTENCES = re.compile(r"(?<!\b[a-z]\.[a-z])(?<!\b[A-Z])[.!?]+(?: |$)|; ")
_JOINTS = re.compile(r"(?i)(,? (?:and|but) |, (?!such as|like|i\.e|e\.g))")
_URGING = re.compile(r"(?i)^(?:(?:please|also|and|but|(?:make|be) sure(?: to| that)?|ensure) )+")
_SUBJECT = re.compile(rf"(?i)(?:(?P<reply>{_REPLY}|it)|{_PIECE}) (?={_MODAL}|is\b|has\b)")
_NAMES_REPLY = _words(_REPLY)
_IN_PIECE = re.compile(rf"(?i) in {_PIECE}$")
# One of these, in words that are not read, may lift or loosen any demand beside it.
_HEDGE = _words(
    "if|unless|when(?:ever)?|where(?:ver)?|while|until|once|provided|assuming|depending|case"
    "|except\\w*|exclud\\w+|(?:not )?counting|ignor\\w+|apart|aside|besides|other than|outside"
    "|or|either|otherwise|else|instead|alternatively|rather|however|(?:al)?though|then|together"
    "|may|might|can|could|try|ideally|prefer\\w*|optional\\w*|possible|mostly|roughly|approximately"
    "|fine|ok(?:ay)?|allowed|acceptable|each|every|per"
)
# After one of these, the sentence may go on about something other than the result.
_EMBEDS = re.compile(
    r"(?i)\b(?:that|which|who\w*|why|how|what|whether|to|because|so|not|no|never|without"
    r"|(?:avoid|refrain|say|tell|explain|stat|mention|note|claim|advis|warn|remind|recommend"
    rf"|suggest|ask|show)\w*|{_MODAL})\b|n['’]t\b|[:(]"
)
_QUALITY = re.compile(
    r"(?i)(?:(?:be|is|sounds?|stays?) )?(?:very \w+|(?:written )?in (?-i:[A-Z])\w+)"
    r"|(?:be|is|sounds?|stays?) \w+"
    r"|\w{3,}(?:ly|ful|ive|ous|al|ic|ble|ent)|upbeat|polite|concise|funny|witty|clear|warm|simple"
)
_OWN_VERB = re.compile(
    rf"(?i)(?:{_MODAL}|do|don['’]t|never|be|is|has|have|keep|uses?|contains?|includes?|mentions?"
    r"|it|adds?|avoids?|wrap|highlight|starts?|begins?|ends?|finish(?:es)?)\b"
)
_ASKS = _words(
    f"{_MODAL}|do|don['’]t|never|no|nothing|be|keep|use|include|mention|add|avoid|write|sound|make"
    "|give|put|explain|describe|start|end"
)
_REFERS_BACK = re.compile(r"(?i)^(?!no).*\b(?:them|those|these|this|that|it|only|just)\b")
# As in `no commas and no emoji in the title`, which is all about the title.
_PLACE = _words(f"(?:in|on|at|for|of|within|inside|throughout|before|after|as)(?! {_REPLY})")
# As in `3 sentences about pricing`, which needs at least 3 sentences.
_NARROWS = re.compile(r"(?i) (?:about|on|of|with|that|which|\w{3,}ing) ")
# A list that shows what bullets look like
_SAMPLE_LIST = re.compile(
    r"(?i)(\bbullet[\w ]{0,40}?),? (?:such as|like(?: this)?|as follows|for example"
    r"|(?:in|using|with) (?:this|the following) (?:form|format|style)):(?:\s*\n[*-] .*)+"
)


@dataclass(frozen=True)
class _Piece:
    joint: str  # before it
    words: str


def rules_within(words: str) -> list[Criterion]:
    """For words that are no rule as a whole."""
    if len(words) > MAX_CHARACTERS or re.search("[\ue000-\ue002]", words):
        return []
    literals = Literals(_SAMPLE_LIST.sub(r"\1. ", words))
    if literals.masked.count(" ") >= MAX_WORDS:
        return []
    scan = _Scan(Reader(literals))
    try:
        sentences = filter(None, _SENTENCES.split(literals.masked))
        for sentence in sentences:
            scan.read(sentence)
    except UsageError:  # a judge may make sense of it
        return []
    if scan.hedged:
        return []
    rules = {rule.text: rule for rule in map(rule_criterion, scan.found)}
    return [replace(rule, origin=words) for rule in rules.values()]


class _Scan:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.found: list[Spec] = []
        self.hedged = False
        self._other_thing = False  # has been named, and later demands may be about that

    def read(self, sentence: str) -> None:
        words = _URGING.sub("", sentence)
        subject = _SUBJECT.match(words)
        is_it = bool(subject) and words.lower().startswith("it ")
        of_reply = bool(subject and subject["reply"]) and not (is_it and self._other_thing)
        if subject:
            self._other_thing = not of_reply
        cut = [
            sentence[: len(sentence) - len(words)],
            *_JOINTS.split(words[subject.end() if subject else 0 :]),
        ]
        pieces = [
            _Piece(joint, _URGING.sub("", text))
            for joint, text in zip(cut[::2], cut[1::2], strict=True)
        ]
        embedded = foreign = False  # `foreign`: it has a subject or an object that is not known
        while pieces:
            count, spec, in_piece = self._longest(pieces)
            said, following = _joined(pieces[:count]), pieces[count:]
            is_own = not (embedded or (foreign and not _OWN_VERB.match(said)))
            if spec is None:
                self._pass_over(pieces[0], of_reply=of_reply)
                if is_own and not _runs_on(said, following):
                    self.found += self._counted(said)
                bare = re.sub(rf"(?i)^(?:{_MODAL}) ", "", said)
                if not _QUALITY.fullmatch(bare):
                    embedded = embedded or bool(_EMBEDS.search(bare))
                    foreign = self._other_thing = True
            elif is_own:
                keeps_subject = of_reply and not (foreign and _words("it").search(said))
                whole = _NAMES_REPLY.search(said) or keeps_subject or not self._other_thing
                if whole and not in_piece and self._ends_here(said, following):
                    self.found += spec.get("checks", [spec])
                elif not _runs_on(said, following):
                    self.found += _floors(spec)
            pieces = following

    def _pass_over(self, piece: _Piece, *, of_reply: bool) -> None:
        """All but a further demand may narrow those before, as `numbers keep theirs` does."""
        words = piece.words
        self.hedged = self.hedged or bool(_HEDGE.search(words))
        asks_more = (of_reply or _ASKS.match(words)) and not _REFERS_BACK.search(words)
        is_placed = _PLACE.search(words) or "but" in piece.joint.lower()
        if not (_QUALITY.fullmatch(words) or (asks_more and not is_placed)):
            self.found = [floor for spec in self.found for floor in _floors(spec)]

    def _longest(self, pieces: list[_Piece]) -> tuple[int, Spec | None, bool]:
        """How many pieces make a rule, that rule, and whether it is said to hold in a part."""
        for count in range(len(pieces), 0, -1):
            words, in_piece = _IN_PIECE.subn("", _joined(pieces[:count]))
            if spec := self._reader.whole(words):
                return count, spec, bool(in_piece)
        return 1, None, False

    def _counted(self, words: str) -> Iterator[Spec]:
        """Of a count that goes on to say what the things must be like."""
        for cut in _NARROWS.finditer(words):
            spec = self._reader.whole(words[: cut.start()])
            is_remark = _words("is|are|would|will").search(words, cut.end())
            if spec and spec["rule"] == "count" and spec.get("min", 0) > 1 and not is_remark:
                # `50 words` would be a rough size.
                is_rough = spec["unit"] in ("words", "characters") and "max" in spec
                yield from [] if is_rough else _floors(spec)
                return

    def _ends_here(self, said: str, following: list[_Piece]) -> bool:
        """Whether the rest of the sentence can add nothing to these words."""
        if not following:
            return True
        # In `do not use commas and be rude`, what is banned may be the two together.
        shares_not = re.search(r"(?i)\bnot\b|n['’]t\b", said) and not (
            "but" in following[0].joint or re.match(rf"(?i){_MODAL}|do\b", following[0].words)
        )
        return not (shares_not or _runs_on(said, following))


def _joined(pieces: list[_Piece]) -> str:
    return pieces[0].words + "".join(piece.joint + piece.words for piece in pieces[1:])


def _runs_on(said: str, following: list[_Piece]) -> bool:
    """Whether what comes next may be more of the same demand, and not another."""
    return bool(following) and not (
        _OWN_VERB.match(following[0].words)
        or _QUALITY.fullmatch(following[0].words)
        or (_OWN_VERB.match(said) and _words(_MODAL).search(following[0].words))
        or following[0].joint.startswith((", and", ", but"))
    )


def _floors(spec: Spec) -> Iterator[Spec]:
    """What a text must pass if a part of it is to pass the rule."""
    for rule in spec.get("checks", [spec]):
        if rule["rule"] in ("contains", "count") and rule.get("min", "max" not in rule):
            yield {key: value for key, value in rule.items() if key != "max"}
