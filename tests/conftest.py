import os
import signal

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

PROVIDER_VARIABLES = ("OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "AZURE_", "OPENROUTER_")
PROVIDER_VARIABLES += ("GROQ_", "DEEPSEEK_", "MISTRAL_", "XAI_", "AWS_", "CLOUDSDK_")
SETTINGS = ("OLLAMA_", "ITERANT_MODEL", "ITERANT_STORE", "OTEL_", "TRACEPARENT")


@pytest.fixture(autouse=True)
def iterant_home(tmp_path_factory, monkeypatch):
    """Keep every test away from the developer's own runs and keys."""
    for name in list(os.environ):
        if name.startswith((*PROVIDER_VARIABLES, *SETTINGS)):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("ITERANT_HOME", str(home))
    return home
