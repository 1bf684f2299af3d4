import os
import subprocess
import sys

import pytest

from iterant.errors import UsageError
from iterant.models.base import Tokens
from iterant.models.registry import base_url_in_use, default_model, open_model

# Opening a model contacts nothing, and no test in this file goes further than that.
URL = "http://server.invalid/v1"


@pytest.mark.parametrize(
    ("given", "url", "name"),
    [
        ("gpt-4o", None, "openai:gpt-4o"),
        ("o3", None, "openai:o3"),
        ("ft:gpt-4o:acme::1", None, "openai:ft:gpt-4o:acme::1"),
        ("claude-haiku-4-5", None, "anthropic:claude-haiku-4-5"),
        ("gemini-2.5-pro", None, "gemini:gemini-2.5-pro"),
        (" OpenAI:gpt-4o ", None, "openai:gpt-4o"),
        ("anthropic/claude-opus-5", None, "anthropic:claude-opus-5"),
        ("openrouter/meta/llama:free", None, "openrouter:meta/llama:free"),
        ("ollama:qwen3:4b", None, "ollama:qwen3:4b"),
        ("qwen3:4b", URL, "openai:qwen3:4b"),
        ("llama3:8b", URL, "openai:llama3:8b"),
        ("llama:8b", URL, "openai:llama:8b"),
        ("openai/gpt-oss-20b", URL, "openai:openai/gpt-oss-20b"),
        ("claude-opus-5", URL, "openai:claude-opus-5"),
        ("azure:mine", URL, "azure:mine"),
    ],
)
def test_names(given, url, name):
    assert open_model(given, base_url=url, api_key="k").name == name
    assert open_model(name, base_url=url, api_key="k").name == name


@pytest.mark.parametrize(
    ("name", "url", "words"),
    [
        ("antropic:claude-x", None, "did you mean anthropic:claude-x"),
        ("opnai:x", URL, "did you mean openai:x"),
        ("google:gemini-x", None, "did you mean gemini:gemini-x"),
        ("mistral-large", None, "PROVIDER:NAME"),
        ("llama3:8b", None, "ollama:llama3:8b"),
        ("openai:", None, "openai:NAME"),
        ("ollama", None, "ollama:NAME"),
        (" ", None, "empty"),
        ("gpt-4o", None, "set OPENAI_API_KEY"),
        ("gpt-4o", "https://api.openai.com/v1/", "set OPENAI_API_KEY"),
        ("claude-x", None, "set ANTHROPIC_API_KEY"),
        ("gemini:x", None, "set GEMINI_API_KEY"),
        ("openrouter:x", None, "set OPENROUTER_API_KEY"),
        ("azure:x", None, "set AZURE_OPENAI_ENDPOINT"),
        ("openai:x", "localhost:8080", "not a web address"),
        ("openai:x", "http://host:port/v1", "not a web address"),
        ("openai:x", "http://me:hunter2@host/v1", "holds a password"),
        ("local", URL, "takes no base URL"),
    ],
)
def test_bad_usage_names_the_remedy(name, url, words):
    with pytest.raises(UsageError, match=words) as caught:
        open_model(name, base_url=url)
    assert "hunter2" not in str(caught.value)


def test_a_key_that_cannot_be_a_header_is_refused_unseen(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "“secret”")
    with pytest.raises(UsageError, match="OPENAI_API_KEY") as caught:
        open_model("gpt-4o")
    assert "secret" not in str(caught.value)


def test_the_url_in_use(monkeypatch):
    assert base_url_in_use("gpt-4o", None) is None
    monkeypatch.setenv("OPENAI_BASE_URL", f"{URL}/chat/completions/")
    assert base_url_in_use("gpt-4o", None) == URL
    assert base_url_in_use("gpt-4o", "http://other.invalid") == "http://other.invalid"
    assert base_url_in_use("claude-x", None) is base_url_in_use("local", None) is None


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("box", "http://box:11434"),
        ("box/path", "http://box:11434/path"),
        ("[::1]", "http://[::1]:11434"),
        ("0.0.0.0:99", "http://127.0.0.1:99"),
        ("https://box/", "https://box"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert base_url_in_use("ollama:x", None) == url


def test_geminis_variables_are_read_as_googles_sdk_reads_them(monkeypatch):
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", "https://box/gemini/")
    monkeypatch.setenv("GEMINI_API_KEY", "second")
    monkeypatch.setenv("GOOGLE_API_KEY", "first")
    assert base_url_in_use("gemini:x", None) == "https://box/gemini/v1beta/openai"
    assert "GOOGLE_API_KEY" in default_model()[1]


@pytest.mark.parametrize("provider", ["anthropic", "openai", "gemini", "openrouter"])
def test_the_default_model_follows_the_key_and_has_a_price(monkeypatch, provider):
    assert default_model()[0] == "local"
    monkeypatch.setenv(variable := f"{provider.upper()}_API_KEY", "k")
    name, sentence = default_model()
    assert name.startswith(f"{provider}:") and name in sentence and variable in sentence
    assert open_model(name).price(Tokens(1000, 1000)) > 0


@pytest.mark.parametrize(
    ("name", "small"),
    [
        ("qwen3:4b", True),
        ("SmolLM2-1.7B-Instruct", True),
        ("smollm2:360m", True),
        ("gemma-3n-e4b", True),
        ("Llama-3.2-3B-Q4_K_M", True),
        ("qwen2.5-7b-instruct-1m", False),
        ("qwen3-30b-a3b", False),
        ("mixtral-8x7b", False),
        ("llama-4bit", False),
        ("gpt-4o-mini", False),
    ],
)
def test_size_is_read_from_the_name(name, small):
    assert open_model(name, base_url=URL).traits.small is small


def test_opening_a_model_imports_nothing_heavy():
    code = (
        "import sys; from iterant.models.registry import open_model;"
        "open_model('claude-x', api_key='k'); open_model('gpt-4o', api_key='k');"
        f"print(open_model('mine', base_url='{URL}').price(None),"
        " {'openai', 'anthropic', 'genai_prices', 'httpx2'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True, env=os.environ)
    assert output.strip() == "None set()"
