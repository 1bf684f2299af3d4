"""The base of the config file's sections."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    spellings: ClassVar[dict[str, str]] = {}  # another name for a key
    inlined: ClassVar[str | None] = None  # an older subsection, whose keys now belong here
    not_acted_on: ClassVar[str] = ""  # AgentUp's other keys, which are not misspellings
