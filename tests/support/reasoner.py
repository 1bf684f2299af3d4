"""A model that reasons unseen, for a `ChatServer`, and the bill that its provider would send."""

import json

from support.loopback_server import Failure, Turn

PRICES = {"o3": (2, 8), "o1": (15, 60)}  # dollars for a million tokens in, and out


class Reasoner:
    """It needs `thinking` tokens for each answer, and stops at its cap with nothing to show."""

    def __init__(self, thinking, answer="Good cake", limit=100_000, before=lambda: None):
        self.thinking, self.answer, self.limit, self.before = thinking, answer, limit, before
        self.caps, self._charges = [], []

    @property
    def bill(self):
        return sum(self._charges)

    def __call__(self, body):
        cap = body.get("max_completion_tokens", self.limit)
        if cap > self.limit:
            return Failure(400, f"max_tokens is too large: {cap}. It is at most {self.limit}.")
        self.caps.append(cap)
        self.before()
        prompt = len(json.dumps(body["messages"], ensure_ascii=False).encode()) * 2 // 7
        written = min(cap, self.thinking)
        for_input, for_output = PRICES[body["model"]]
        self._charges.append((prompt * for_input + written * for_output) / 1e6)
        if cap < self.thinking:
            return Turn(finish_reason="length", usage=(prompt, written))
        return Turn(self.answer, usage=(prompt, written))
