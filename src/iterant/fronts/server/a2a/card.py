"""The agent card, which claims only what the server does."""

from importlib.metadata import version

from a2a import types as a2a

from iterant.fronts.server.policy import ServerPolicy

INPUT_MODES = ("text/plain", "application/json")
DESCRIPTION = "Runs a language model in a loop until the work is provably done."
SKILLS = {
    "ask": "Answers one request, with tools if it needs them.",
    "iterate": 'Works until every criterion passes. Write "TASK | CRITERIA | max:N".',
    "goal": "Plans, acts and reflects until a goal is reached.",
    "explore": "Searches several lines of reasoning for an answer.",
}


def agent_card(policy: ServerPolicy, base_url: str) -> a2a.AgentCard:
    settings = policy.config.settings if policy.config else None
    url = policy.server.url or base_url
    schemes = _schemes(policy)
    return a2a.AgentCard(
        name=(settings and settings.name) or "iterant",
        description=(settings and settings.description) or DESCRIPTION,
        version=(settings and settings.version) or version("iterant"),
        supported_interfaces=[
            a2a.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=protocol)
            for protocol in ("1.0", "0.3")
        ],
        capabilities=a2a.AgentCapabilities(streaming=True, push_notifications=False),
        security_schemes=schemes,
        security_requirements=[
            a2a.SecurityRequirement(schemes={name: a2a.StringList()}) for name in schemes
        ],
        default_input_modes=INPUT_MODES,
        default_output_modes=INPUT_MODES,
        skills=[
            _skill(name, is_default=name == policy.strategy)
            for name in sorted(policy.strategies, key=lambda name: name != policy.strategy)
        ],
    )


def _skill(name: str, *, is_default: bool) -> a2a.AgentSkill:
    how = "The default." if is_default else f'Put "strategy": "{name}" in the message\'s metadata.'
    return a2a.AgentSkill(id=name, name=name, description=f"{SKILLS[name]} {how}", tags=[name])


def _schemes(policy: ServerPolicy) -> dict[str, a2a.SecurityScheme]:
    schemes = {}
    if api_key := policy.keys.api_key:
        place = a2a.APIKeySecurityScheme(location=api_key.location, name=api_key.header_name)
        schemes["apiKey"] = a2a.SecurityScheme(api_key_security_scheme=place)
    if policy.keys.holders:
        bearer = a2a.HTTPAuthSecurityScheme(scheme="bearer")
        schemes["bearer"] = a2a.SecurityScheme(http_auth_security_scheme=bearer)
    return schemes
