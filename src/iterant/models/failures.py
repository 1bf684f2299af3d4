"""What a server's error means, and what to tell the user."""

import json
import math
import re
import time
from collections.abc import Mapping
from typing import Any

from iterant.models.base import ErrorKind, ModelError
from iterant.models.providers import Endpoint

# Errors inside a stream have a type or a code where a response would have a status.
_STATUS_OF = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
_QUOTA = re.compile(
    r"insufficient.(quota|credits?|balance|funds)|credit balance|billing.hard.limit"
    r"|spend(ing)? limit|specified (workspace )?api usage limits|perday"
    # Gemini words its limits for each minute as a quota too, but says when to retry.
    r"|exceeded your current quota(?!.*retry)",
    re.I | re.S,
)
_KEY = re.compile(r"(invalid|incorrect|valid).{0,3}(x-)?api.key|api.key (not valid|expired)", re.I)
_NO_MODEL = re.compile(
    r"model.not.found|deploymentnotfound|not a valid model|(invalid|unknown) model|model not exist"
    r"|model\b.{0,120}\b(not found|does not exist|decommissioned)|^model: ",
    re.I,
)
_OVERFLOW = re.compile(
    r"context.length.exceeded|exceed.context.size|maximum (context|prompt) length"
    r"|exceeds? (the )?(\w+ )?context|context (size|length|window).{0,30}exceeded"
    r"|(prompt|input) (is )?too long|input token count.{0,40}exceeds|reduce the length of"
    r"|longer than the (model's context|maximum model) length|context length of only"
    r"|`inputs` tokens \+|exceeded model token limit|exceed the configured limit"
    r"|request too large for",
    re.I,
)
_LIMITS = re.compile(
    r'"n_ctx": (\d+)|context (?:length|size|window) (?:is |of |of only |\()(\d+)'
    r"|> (\d+) maximum|\d+ \+ \d+ > (\d+)|tokens allowed \((\d+)|(\d+) maximum context length"
    r"|(?:prompt|model) length (?:is|of) (\d+)|must be <= (\d+)|limit(?: of|:)? (\d+)",
    re.I,
)


class ServerError(Exception):
    """An error as the server sent it. It may quote the key, so it never leaves this package."""

    def __init__(self, status: int, body: Any, headers: Mapping[str, str] | None = None) -> None:
        super().__init__()
        error = body[0] if isinstance(body, list) and body else body  # Gemini sends a list
        if isinstance(error, dict):
            error = error.get("error") or error
        fields = error if isinstance(error, dict) else {}
        self.status = status if status >= 300 else _inner_status(fields)
        self.said = str(fields.get("message") or fields.get("detail") or error or "")[:4000]
        metadata = fields.get("metadata")
        if isinstance(metadata, dict) and (raw := metadata.get("raw")):  # OpenRouter's upstream
            self.said += f": {str(raw)[:2000]}"
        # The message with its codes and details, to match against.
        others = {key: value for key, value in fields.items() if key not in ("message", "detail")}
        self.text = f"{self.said} {json.dumps(others)[:4000]}"
        self.retry_after = _retry_after(headers or {}, self.text)

    @property
    def kind(self) -> ErrorKind:
        if self.status == 402 or _QUOTA.search(self.text):
            return "quota"
        if self.status == 413 or _OVERFLOW.search(self.text):
            return "overflow"
        if self.status == 401 or _KEY.search(self.text):
            return "key"
        if self.status == 403 and "model_not_found" not in self.text:
            return "refused" if re.search("moderation|flagged", self.text) else "key"
        if self.status == 404 or (self.status != 429 and _NO_MODEL.search(self.text)):
            return "unknown_model"
        if re.search(r"image input is not supported|jinja exception", self.text, re.I):
            return "refused"  # llama.cpp calls these server errors, but they will not pass
        if "tool_use_failed" in self.text:  # Groq could not read the model's call: draw again
            return "outage"
        if self.status in (408, 409, 425, 429, 498) or (self.status >= 500 and self.status != 501):
            return "outage"
        return "refused"

    @property
    def context(self) -> int | None:
        found = _LIMITS.search(re.sub(r"(?<=\d),(?=\d{3})", "", self.text))
        return int(found[found.lastindex or 0]) if found and self.kind == "overflow" else None

    def explained(self, endpoint: Endpoint) -> ModelError:
        said = shown(self.said, endpoint)
        detail = f"HTTP {self.status}: {said}" if said else f"HTTP {self.status}"
        name, variable = endpoint.name, endpoint.key_variable or endpoint.row.usual_key_variable
        find_it = (
            f"run `ollama pull {endpoint.model}` or correct the name"
            if endpoint.provider == "ollama"
            else "check the model's name"
            + " and the base URL, which often ends in /v1" * endpoint.custom
        )
        sentences = {
            "key": f"{endpoint.host} refused access to {name} ({detail}); "
            f"set {variable} to a valid key.",
            "unknown_model": f"{endpoint.host} has no model {endpoint.model!r} ({detail}); "
            f"{find_it}.",
            "quota": f"The quota for {name} is spent ({detail}); add credit or use another model.",
            "overflow": f"The prompt is too long for {name} ({detail}); "
            "shorten it or use a model with a larger context.",
            "outage": f"{name} is unavailable ({detail}).",
            "refused": f"{name} refused the request ({detail}); "
            "change the setting that it names, or use another model.",
        }
        return ModelError(
            self.kind,
            sentences[self.kind],
            retry_after=self.retry_after,
            context=self.context,
            throttled=self.kind == "outage" and self.status in (429, 503, 529),
        )


def shown(text: str, endpoint: Endpoint) -> str:
    """A server's words as one short, printable line without the key."""
    if endpoint.key and len(endpoint.key) > 3:
        text = text.replace(endpoint.key, "[key]")
    text = re.sub(r"\b(sk-|AIza)[\w*.-]{6,}", "[key]", text)
    if title := re.search(r"<title>([^<]*)", text, re.I):
        text = title[1]
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line[:300].rstrip(".") + "…" * (len(line) > 300)


def _inner_status(fields: dict[str, Any]) -> int:
    for value in (str(fields.get(key)) for key in ("code", "status", "type")):
        if re.fullmatch(r"[45]\d\d", value):
            return int(value)
        if value in _STATUS_OF:
            return _STATUS_OF[value]
    return 500


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if (seconds := _seconds(headers.get(header))) is not None:
            return seconds * unit
    found = re.search(r"(?:retry|try again) (?:in|after) (?:(\d+)m)?(\d+(?:\.\d+)?) ?(m?)s", text)
    if not found:
        return None
    return 60 * int(found[1] or 0) + float(found[2]) / (1000 if found[3] else 1)


def _seconds(value: str | None) -> float | None:
    if not value:
        return None
    try:
        seconds = float(value)
    except ValueError:
        from email.utils import mktime_tz, parsedate_tz

        date = parsedate_tz(value)
        seconds = mktime_tz(date) - time.time() if date else math.nan
    return max(seconds, 0) if math.isfinite(seconds) else None
