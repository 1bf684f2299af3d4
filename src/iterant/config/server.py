"""The `server` section: what callers may supply, and the limits that they are held to."""

# Pydantic copies a list that is a default.
# ruff: noqa: RUF012

from typing import Annotated, Literal

from pydantic import Field

from iterant.config.section import Section


class Serving(Section):
    """What `iterant serve` lets its callers do."""

    not_acted_on = "host port workers reload debug"

    strategy: Literal["ask", "iterate", "goal", "explore"] | None = None
    """For a message that names none. By default, the one that agent_type names."""
    allow: list[Literal["commands", "agent", "dir", "model", "base_url"]] = []
    """What a caller may supply beyond a task, criteria about text and lower limits."""
    url: str | None = None
    """The address in the agent card, for a server behind a proxy."""
    hosts: list[str] = []
    """Host names that the server answers to, besides loopback and the one in url."""
    max_body_bytes: Annotated[int, Field(ge=1)] = 1_000_000
    """The largest request."""
    requests_per_minute: Annotated[int, Field(ge=1)] = 6000
    """For each key."""
    concurrent_runs: Annotated[int, Field(ge=1)] = 32
    """The most runs at work at once."""
    queued_runs: Annotated[int, Field(ge=0)] = 1000
    """The most runs that wait for a turn. Past that, a task is refused."""
