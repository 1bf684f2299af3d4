"""Telling a model's reasoning from its answer, where both arrive as text."""

import re

TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|>",
    # What gpt-oss writes between its reasoning and its answer.
    "<|start|>assistant<|channel|>final": "<|message|>",
    "<|channel|>final": "<|message|>",
}


class Splitter:
    """Splits a stream into reasoning and text. Only leading blocks count as reasoning."""

    def __init__(self) -> None:
        self._held = ""
        self._closer: str | None = None
        self._reasoned = False
        self._answering = False

    def feed(self, piece: str) -> tuple[str, str]:
        """The reasoning and the text that this piece settles."""
        if self._answering:
            return "", piece
        self._held += piece
        thought = ""
        while True:
            if self._closer:
                before, found, after = self._held.partition(self._closer)
                if not found:  # the end may be the first part of the closing tag
                    keep = len(self._closer)
                    self._held = before[-keep:]
                    return thought + before[:-keep], ""
                thought += before
                self._held, self._closer, self._reasoned = after, None, True
            start = self._held.lstrip()
            if opener := next((tag for tag in TAGS if start.startswith(tag)), None):
                self._held, self._closer = start[len(opener) :], TAGS[opener]
            elif any(tag.startswith(start) for tag in TAGS):
                return thought, ""
            else:
                self._answering = True
                return thought, self.flush()[1]

    def flush(self) -> tuple[str, str]:
        """What is still held when the stream ends. A block that never closed is reasoning."""
        held, self._held = self._held, ""
        if self._closer:
            return held, ""
        return "", held.lstrip() if self._reasoned else held


def after_unopened(text: str) -> str:
    """Drop reasoning whose opening tag was in the prompt. A tag that is only quoted stays."""
    before, found, after = text.partition("</think>")
    if not found or "<think>" in before:
        return text
    line = re.sub(r"\\.", "", before.rpartition("\n")[2])
    quoted = line.count('"') % 2 or before.count("`") % 2 or line.endswith("'")
    in_a_sentence = line.endswith(" ") and re.match(r" \w|[.,;:)]", after)
    return text if quoted or in_a_sentence else after.lstrip()


def answer_of(text: str) -> str:
    """A whole reply without its reasoning."""
    splitter = Splitter()
    return after_unopened(splitter.feed(text)[1] + splitter.flush()[1])
