"""What a hosted model costs, from the price list that ships in genai-prices. Nothing is fetched."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from iterant.models.base import Tokens
from iterant.models.providers import Endpoint

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider


@dataclass(frozen=True)
class Listing:
    provider: "Provider"
    model: "ModelInfo"

    def price(self, tokens: Tokens) -> float:
        from genai_prices import Usage

        usage = Usage(
            # Some servers leave cached tokens out of the total.
            input_tokens=max(tokens.input, tokens.cache_read + tokens.cache_write),
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
        )
        return float(self.model.calc_price(usage, self.provider).total_price)


def find_listing(endpoint: Endpoint) -> Listing | None:
    """The list is slow to load, so a model that cannot be in it does not load it."""
    searches: list[tuple[str | None, str | None]] = []  # by provider's id, or by address
    if endpoint.custom and endpoint.url.startswith("https:"):
        searches.append((None, endpoint.url))
    if endpoint.row.price_list and not (endpoint.compatible and not endpoint.well_known):
        searches.append((endpoint.row.price_list, None))
    if endpoint.compatible and endpoint.well_known:  # a gateway to any of the big providers
        searches.append((None, None))
    for provider_id, url in searches:
        from genai_prices.data_snapshot import get_snapshot

        try:
            name = endpoint.model.removeprefix("models/")
            return Listing(*get_snapshot().find_provider_model(name, None, provider_id, url))
        except LookupError:
            continue
    return None
