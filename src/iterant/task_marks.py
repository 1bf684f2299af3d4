"""Find the `|` and `,` in a task line that are only text: quoted, bracketed or escaped."""

import re

_HIDDEN = "\ue002"

# No alternative reads past the next place where it could start, which keeps the scan linear.
_SPAN = re.compile(
    r"""
    (?:^|(?<=\|)|(?=[^\w\s]|[mrpeMRPE]))(?:  # a quick refusal of most places
    ^[ \t]*+\|[^\n]*+\n[ \t]*+\|[ :]*+-[-:| ]*+$(?:\n[ \t]*+\|[^\n]*\|[ \t]*+$)*+  # a table
  | (?<!`)`{3,}+(?s:.*?)`{3,}+ | ^~~~(?s:.*?)^~~~
  | (?<!`)``(?:[^`]|`(?!`))++``
  | (?<![`\w])`[^`]++(?:(?<!\s)`|`(?![^\s,|.;)]))
  | \\[|,"'()\[\]{}]
    # A mark after a digit is inches. One that seems to open a quotation does not close this one.
  | (?:(?<!\w)|(?<=\b[a-z])(?=.\S))"(?:\\.|[^"\\“”]|“[^"“”]*+”)*+
    (?:(?<![\s(=])["”]|"(?![^\s|),.;]|[^\w"]{1,3}"(?![^\s|),.])))
  | [“„](?:[^“”„"]|(?<=\s)"(?:\\.|[^"\\“”])*+")*+(?:”|(?<!\s)[“"]) | «[^«»]*+» | 「[^「」]*+」
  | (?<![\w)\]'’])['‘](?!(?i:\d\ds?|tis|twas|em|til|cause|bout|round|n)\b(?!['’]))
    (?:[^'‘’\n]|(?<=\w)['’](?=\w))*+
    (?:(?<!\s)['’](?!\w)|['’](?![^\s|),]|[^\w']{1,3}'(?![^\s|),.])))
  | (?i:\b(?:match(?:es|ing)?|regexp?|pattern|expression):?[ ])
    /(?:\\.|(?!\s/[^\s,|])[^\n\\])+?/[imsx]*+(?![^\s,|.;)])
  | (?<!\S)/(?:\\\S|[^\s\\])+?/[imsx]*+(?![^\s,|.;)])
  | [\[(]-?[\w.]++,[ ]?-?[\w.∞]++[\])]                                          # [0, 1)
  | (?<![^\s,|])[:;]['-]?[()](?![^\s,|.!])                                      # an emoticon
  | (?:^|(?<=\|))[ \t]*+\d{1,2}\)(?=[ ][^\W\d])                                   # 1) item
  | (?<=\d),(?=\d{3}\b)
  | \|\|(?![ ]*+(?i:max))
    )""",
    re.VERBOSE | re.MULTILINE,
)
_OPENERS = {")": "(", "]": "[", "}": "{", "）": "（"}
_SEPARATORS = str.maketrans(dict.fromkeys("|,\n", _HIDDEN))
_MARKS = str.maketrans(dict.fromkeys("|,\n()[]{}（）", _HIDDEN))


def mask(text: str) -> str:
    """The text at the same length, with every `|`, `,` and line end that is only text hidden."""
    text = _SPAN.sub(lambda span: span[0].translate(_MARKS), text)
    parts, done = [], 0
    for start, end in _bracketed(text):
        parts += [text[done:start], text[start:end].translate(_SEPARATORS)]
        done = end
    return "".join(parts) + text[done:]


def _bracketed(text: str) -> list[tuple[int, int]]:
    """The outermost pairs of brackets. One without a partner is plain text."""
    unclosed: dict[str, list[int]] = {opener: [] for opener in _OPENERS.values()}
    pairs: list[tuple[int, int]] = []
    for bracket in re.finditer(r"[()\[\]{}（）]", text):
        if bracket[0] in unclosed:
            unclosed[bracket[0]].append(bracket.start())
        elif waiting := unclosed[_OPENERS[bracket[0]]]:
            start = waiting.pop()
            for others in unclosed.values():
                while others and others[-1] > start:
                    others.pop()
            while pairs and pairs[-1][0] > start:
                pairs.pop()
            pairs.append((start, bracket.end()))
    return pairs
