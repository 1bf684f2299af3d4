"""What a server's error means: how to correct the request, or else what to tell the user."""

import json
import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from iterant.models.base import ErrorKind, ModelError, Request, estimate_prompt
from iterant.models.providers import EFFORTS, Endpoint, Quirks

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
    r"insufficient.(quota|credits?|balance|funds)|credit.balance|billing.(hard.limit|not.active)"
    r"|spend(ing)?.limit|usage_limit_(exceeded|reached)|specified (workspace )?api usage limits"
    r"|perday"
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
LEAST_REPLY = 256  # tokens; with less room than this, it is the prompt that must shrink
MODEST_REPLY = 8192
_A_REFUSAL = re.compile(r"support|jinja|template|alternate|chat model|schema|grammar", re.I)
_TOO_MANY_TOOLS = re.compile(r"\btools'?\s?:.{0,30}(too long|maximum number)|too many tools", re.I)
FEWER_TOOLS = "list those that the work needs in each MCP server's tool_scopes."
_OTHER_SETTING = "change the setting that it names, or use another model."
_OUTPUT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_EFFORT_FIELDS = ("reasoning_effort", "reasoning", "thinking", "think")
# What the user asked for and will not get.
_MISSED = {
    "temperature": "a temperature",
    **dict.fromkeys(("seed", "random_seed"), "a seed"),
    **dict.fromkeys(_EFFORT_FIELDS, "a reasoning effort"),
}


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
    def timed_out_upstream(self) -> bool:
        """A gateway gave up on a model that was still at work."""
        return self.status in (504, 524)

    @property
    def context(self) -> int | None:
        found = _LIMITS.search(re.sub(r"(?<=\d),(?=\d{3})", "", self.text))
        return int(found[found.lastindex or 0]) if found and self.kind == "overflow" else None

    def explained(self, endpoint: Endpoint) -> ModelError:
        said = printable(self.said, endpoint)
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
            + (FEWER_TOOLS if _TOO_MANY_TOOLS.search(self.text) else _OTHER_SETTING),
        }
        return ModelError(
            self.kind,
            sentences[self.kind],
            retry_after=self.retry_after,
            context=self.context,
            throttled=self.kind == "outage" and self.status in (429, 503, 529),
        )


def printable(text: str, endpoint: Endpoint) -> str:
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


@dataclass(frozen=True)
class Refused:
    error: ServerError
    request: Request
    body: dict[str, Any]
    quirks: Quirks

    @property
    def output_limit(self) -> int:
        return next((int(self.body[f]) for f in _OUTPUT_FIELDS if f in self.body), 0)


Change = Callable[[Refused], Quirks]


def corrections(refused: Refused) -> Iterator[Quirks]:
    """Corrections that may get the request accepted, the most exact first."""
    error = refused.error
    # llama.cpp gives 500 for what a template refuses, and OpenRouter 404 for what no host takes.
    disguised = error.status in (404, 500, 501) and _A_REFUSAL.search(error.said)
    if not (error.status in (400, 422) or disguised) or error.kind in ("key", "quota", "overflow"):
        return
    if _TOO_MANY_TOOLS.search(error.text):
        return
    for pattern, change in _RULES:
        if re.search(pattern, error.text, re.I):
            yield change(refused)
    # Many servers do not say what they disliked.
    if error.kind == "refused":
        yield _looser_shape(refused)
        yield _set(tool_images=False)(refused)


def correction_notices(
    before: Quirks, after: Quirks, model: str, effort: str | None
) -> Iterator[str]:
    """What the user, who asked for this effort, should know of a correction."""
    if effort in after.refused_efforts and after.dropped.isdisjoint(_EFFORT_FIELDS):
        sent = after.nearest_effort(effort) or "no effort"
        yield f"{model} refuses the reasoning effort {effort}, so {sent} is sent."
    for field in sorted(after.dropped - before.dropped):
        if field in _MISSED:
            yield f"{model} refuses {_MISSED[field]}, so none is sent."
    if before.native_tools and not after.native_tools:
        yield f"{model} has no native tool calls, so its tools are described in the prompt."
    if before.tool_images and not after.tool_images:
        yield f"{model} refuses the images that tools return, so it is told that it cannot see."
    for name in sorted(after.refused_tools - before.refused_tools):
        yield f"{model} refuses the schema of the tool {name}, so that tool is left out."


def is_stale_reasoning(error: ServerError) -> bool:
    """Signatures are bound to a key and to the history before them, and either can change."""
    pattern = (
        r"(invalid|corrupted).{0,12}signature|signature is not valid|invalid.encrypted.content"
        r"|encrypted content.{0,200}could not be|thinking.{0,80}cannot be modified"
        r"|without its required (following|'reasoning') item"
    )
    return error.status in (400, 404) and bool(re.search(pattern, error.text, re.I))


def room_for_reply(refused: Refused) -> int | None:
    """A lower output limit, where a prompt that fits overflowed only together with the limit."""
    error, request = refused.error, refused.request
    counts_reply = re.search(r"max_\w*tokens|completion|output|requested", error.said, re.I)
    if not error.context or not counts_reply:
        return None
    stated = re.findall(
        r"(\d+) (?:in the (?:messages|functions)|(?:of \w+ )?input|tokens from the input|\+ \d+ >)",
        error.said,
    )
    prompt = sum(map(int, stated)) or estimate_prompt(request.messages, request.tools) * 5 // 4
    room = error.context - prompt - 16
    return room if LEAST_REPLY <= room < refused.output_limit else None


def modest_reply(refused: Refused) -> int | None:
    """A cap that nobody asked for may be what a server disliked, though it does not say so."""
    error, limit = refused.error, refused.output_limit
    unclear = error.status in (400, 422) and error.kind in ("refused", "overflow")
    if not (refused.request.budgeted and unclear and limit > MODEST_REPLY) or error.context:
        return None
    return None if any(re.search(rule, error.text, re.I) for rule, _ in _RULES) else MODEST_REPLY


def affordable_reply(refused: Refused) -> int | None:
    """OpenRouter refuses a call whose longest reply the credit would not pay for."""
    found = re.search(r"can only afford (\d{1,9})\b", refused.error.said)
    return int(found[1]) if found and int(found[1]) >= LEAST_REPLY else None


def _set(**changes: Any) -> Change:
    return lambda refused: replace(refused.quirks, **changes)


def _drop(*fields: str) -> Change:
    def change(refused: Refused) -> Quirks:
        sent = {field for field in fields if field in refused.body}
        return replace(refused.quirks, dropped=refused.quirks.dropped | sent)

    return change


def _to_responses(refused: Refused) -> Quirks:
    chat = refused.quirks.adapter == "chat"
    return replace(refused.quirks, adapter="responses") if chat else refused.quirks


def _lower_limit(refused: Refused) -> Quirks:
    said, sent = refused.error.said, refused.output_limit
    numbers = [int(n) for n in re.findall(r"(?<![\w.-])\d{3,9}(?![\w-])", said)]
    named = [n - ("exclusive" in said) for n in numbers if 500 < n < sent]
    limit = max(named, default=min(sent // 2, MODEST_REPLY))
    return replace(refused.quirks, max_output=limit) if limit > 500 else refused.quirks


def _other_limit_field(refused: Refused) -> Quirks:
    old = refused.quirks.max_tokens_field == "max_tokens"
    return replace(refused.quirks, max_tokens_field=_OUTPUT_FIELDS[old])


def _other_effort(refused: Refused) -> Quirks:
    """Rule out the level that was sent, and with it those that a list in the error lacks."""
    quirks, sent = refused.quirks, refused.request.reasoning_effort
    named = set(re.findall(r"\w+", refused.error.said.lower())) & set(EFFORTS)
    # Where reasoning cannot be turned off, the error seldom names a level.
    if sent not in EFFORTS or not (named or sent == "none"):
        return quirks
    unlisted = set(EFFORTS) - named if named - {sent} else set()
    return replace(quirks, refused_efforts=quirks.refused_efforts | unlisted | {sent})


def _without_tool(refused: Refused) -> Quirks:
    names = [tool.name for tool in refused.request.tools]
    text = refused.error.text
    found = re.search(r"(?:function_declarations\[|tools[.\[](?!\d+\]\.function_decl))(\d+)", text)
    blamed = {name for name in names if re.search(rf"function '{name}'", text)}
    if found and not blamed:
        blamed = set(names[int(found[1]) :][:1])
    if len(blamed) == len(names):
        return refused.quirks
    return replace(refused.quirks, refused_tools=refused.quirks.refused_tools | blamed)


def _without_this_schema(refused: Refused) -> Quirks:
    quirks, schema = refused.quirks, refused.request.schema
    if schema is None:
        return quirks
    return replace(quirks, refused_schemas=(*quirks.refused_schemas, schema))


def _looser_shape(refused: Refused) -> Quirks:
    quirks, schema = refused.quirks, refused.request.schema
    if schema is None:
        return quirks
    return replace(quirks, structured="object" if quirks.structure(schema) == "schema" else "words")


_UNKNOWN = r"unsupported|not supported|unrecognized|unknown|unexpected|extra.(inputs|forbidden)"
_TOOL_SCHEMA = (
    r"schema for function|input_schema|function_declarations|tools[.\[]\d+.{0,20}parameters"
    r"|unmarshal.{0,80}tools"
)
# A rule that leaves the request as it was is passed over.
_RULES: list[tuple[str, Change]] = [
    (r"(use|only supported in) (the )?/?(v1/)?responses|not a chat model", _to_responses),
    (r"image|multi-?modal", _set(tool_images=False)),
    (_TOOL_SCHEMA, _set(plain_tools=True)),
    (_TOOL_SCHEMA, _without_tool),
    (
        r"(not|n't) support (tools|tool use|function call)|that support tool use|requires --jinja"
        r"|enable-auto-tool-choice|(tools|tool calling|function calling)\W* (is|are) not "
        r"(supported|enabled)(?! with (response|json))",
        _set(native_tools=False),
    ),
    (r"tool.choice", _drop("tool_choice")),
    (r"stream_options|include_usage", _drop("stream_options")),
    (r"to stream|\bstream(ing)?\W.{0,40}not support", _drop("stream", "stream_options")),
    (r"\btemperature\b", _drop("temperature")),
    (r"\b(random_)?seed\b", _drop("seed", "random_seed")),
    (r"cache_control", _drop("cache_control")),
    (r"encrypted.content is not supported|\"param\": \"include", _drop("include")),
    (rf"(?s)^(?=.*max_(completion_)?tokens)(?=.*({_UNKNOWN}))", _other_limit_field),
    (r"max.?(completion|output|new)?.?tokens", _lower_limit),
    (r"reasoning_content.{0,60}(missing|passed back)|missing.{0,5}reasoning_content",
     _set(stand_in="reasoning")),
    (r"missing a.{0,3}thought.signature", _set(stand_in="signature")),
    (r"reasoning_(content|details)|messages.{0,40}\breasoning\b", _set(takes_reasoning=False)),
    (r"between_tools", _set(no_thinking="between_tools")),
    (r"reasoning|think|effort", _other_effort),
    (r"adaptive|effort", _set(effort="budget")),
    (r"reasoning|think|effort", _drop(*_EFFORT_FIELDS)),
    (r"call.id.{0,120}length|(tool_calls\[\d+\]|tool_use)\.id", _set(call_ids=r"[A-Za-z0-9]{9}")),
    (r"role 'user' after role 'tool'", _set(user_after_tool=False)),
    (
        r"system (role|message|prompt)s? (is |are )?not|not support '?system|roles must alternate"
        r"|developer instruction is not",
        _set(system_role=False),
    ),
    (r"invalid (json )?schema|format\.schema|schema (is too|conversion)", _without_this_schema),
    (r"response.format|json.(schema|object|mode)|output.(config|format)|grammar", _looser_shape),
]  # fmt: skip
