"""How one server departs from its wire format, as data."""

from dataclasses import dataclass
from typing import Any, Literal

Structure = Literal["schema", "object", "words"]


@dataclass(frozen=True)
class Quirks:
    """A provider's row gives the first guess, and each refusal corrects it (see `refusals`)."""

    wire: Literal["chat", "responses", "anthropic", "ollama"] = "chat"
    # Fields of the request body that the server refuses.
    dropped: frozenset[str] = frozenset()
    max_tokens_field: str = "max_tokens"
    max_output: int | None = None
    # How a reply's shape is asked for: by schema, as any JSON object, or in words alone.
    structured: Structure = "schema"
    # Schemas that were refused by a server that takes others.
    refused_schemas: tuple[dict[str, Any], ...] = ()
    # Keep tools' schemas to the few keywords that every provider reads.
    plain_tools: bool = False
    refused_tools: frozenset[str] = frozenset()
    # Without native tools, they are described in the prompt and calls are read from the text.
    native_tools: bool = True
    system_role: bool = True
    user_after_tool: bool = True
    # The call ids that the server takes, as a regular expression.
    call_ids: str = r".+"
    # "nested" is OpenRouter's object; "budget" is Claude's before it took an effort.
    effort: Literal["plain", "nested", "budget"] = "plain"
    # Whether reasoning goes back at all, and what stands in for it on another model's turns.
    takes_reasoning: bool = True
    stand_in: Literal["signature", "reasoning"] | None = None
    # Prompt caching has to be asked for.
    cache_marks: bool = False
    # The context to ask for, where the request chooses it.
    window: int | None = None

    def structure(self, schema: dict[str, Any]) -> Structure:
        refused = self.structured == "schema" and schema in self.refused_schemas
        return "object" if refused else self.structured
