"""How one server departs from its wire format, as data."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Quirks:
    """A provider's row gives the first guess, and each refusal corrects it (see `refusals`)."""

    # Fields of the request body that the server refuses.
    dropped: frozenset[str] = frozenset()
    max_tokens_field: str = "max_tokens"
    max_output: int | None = None
    # How a reply's shape is asked for: by schema, as any JSON object, or in words alone.
    structured: Literal["schema", "object", "words"] = "schema"
    # "plain" keeps to the few JSON Schema keywords that every provider reads.
    tool_schemas: Literal["full", "plain"] = "full"
    # Without native tools, they are described in the prompt and calls are read from the text.
    native_tools: bool = True
    system_role: bool = True
    images: bool = True
    # The call ids that the server takes, as a regular expression.
    call_ids: str = r".+"
    # "nested" is OpenRouter's object; "budget" is Claude's before it took an effort.
    effort: Literal["plain", "nested", "budget"] = "plain"
    # Whether thinking and signatures go back, and the stand-in for calls that have none.
    native: bool = True
    stand_in: Literal["signature", "reasoning"] | None = None
    # Prompt caching has to be asked for.
    cache_marks: bool = False
    # The context to ask for, where the request chooses it.
    window: int | None = None
