"""Requests are addressed and signed as each provider's own SDK would do it."""

import anthropic
import openai
import pytest
from support.anthropic_server import AnthropicServer
from support.chat_server import ChatServer, Failure
from support.responses_server import ResponsesServer
from support.talk import Talk

from iterant.models.registry import open_model

TURN = {"role": "user", "content": [{"type": "text", "text": "Hello"}]}
HELLO = {"model": "test", "messages": [TURN], "stream": True}
# These describe the client or the body, and no server decides anything by them.
INCIDENTAL = ("x-stainless", "user-agent", "content-length", "accept-encoding", "connection")
GATEWAY = "X-Team: bakers\nX-Route : a:b"


def through_openai(url):
    with openai.OpenAI(base_url=url) as client:
        list(client.chat.completions.create(**HELLO))


def through_anthropic(url):
    with anthropic.Anthropic(base_url=url) as client:
        list(client.messages.create(**HELLO, max_tokens=9))


def through_azure(url):
    with openai.AzureOpenAI(azure_endpoint=url, api_version="2024-10-21") as client:
        list(client.chat.completions.create(**HELLO))


class AzureServer(ChatServer):
    base = ""


SDKS = {
    "openai": (ChatServer, through_openai),
    "anthropic": (AnthropicServer, through_anthropic),
    "azure": (AzureServer, through_azure),
}


@pytest.mark.parametrize(
    ("provider", "variables"),
    [
        ("openai", {"API_KEY": "k", "ORG_ID": "o", "PROJECT_ID": "p", "CUSTOM_HEADERS": GATEWAY}),
        ("openai", {"API_KEY": "k", "CUSTOM_HEADERS": "authorization: Basic b"}),
        ("anthropic", {"API_KEY": "k", "CUSTOM_HEADERS": GATEWAY}),
        ("anthropic", {"AUTH_TOKEN": "t"}),
        ("anthropic", {"AUTH_TOKEN": "t", "API_KEY": "k"}),
        ("azure", {"OPENAI_API_KEY": "k"}),
        ("azure", {"OPENAI_API_KEY": "k", "OPENAI_AD_TOKEN": "t"}),
    ],
)
async def test_the_path_and_headers_are_the_sdks(monkeypatch, provider, variables):
    for name, value in variables.items():
        monkeypatch.setenv(f"{provider.upper()}_{name}", value)
    monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")
    stand_in, through_sdk = SDKS[provider]
    with stand_in(["ok", "ok"]) as server:
        through_sdk(server.url)
        talk = Talk(open_model(f"{provider}:test", base_url=server.url))
        await talk.ask()
        await talk.model.close()
    theirs, ours = (
        {name: value for name, value in sent.items() if not name.startswith(INCIDENTAL)}
        for sent in server.headers
    )
    assert (server.paths[1], ours) == (server.paths[0], theirs)


async def test_azures_dated_route_to_responses_is_the_sdks():
    class Both(ResponsesServer):
        route, base = ("/responses", "/chat/completions"), ""

        def step(self, path, headers, body):
            if "messages" in body:
                return Failure(400, "This model is only supported in v1/responses.")
            return super().step(path, headers, body)

    with Both(["ok", "ok"]) as server:
        named = {"azure_endpoint": server.url, "api_version": "2025-04-01", "api_key": "k"}
        with openai.AzureOpenAI(**named) as client:
            client.responses.create(model="test", input=[{"role": "user", "content": "Hello"}])
        talk = Talk(open_model("azure:test", base_url=f"{server.url}?api-version=2025-04-01"))
        await talk.ask()
        await talk.model.close()
    assert server.paths[1] == server.paths[0]
