import pytest

from iterant.keys import is_secret_name, known_secrets, redact


@pytest.mark.parametrize(
    "name",
    [
        "OPENAI_API_KEY",
        "GH_TOKEN",
        "PGPASSWORD",
        "MYSQL_PWD",
        "apiKey",
        "x-api-key",
        "Authorization",
    ],
)
def test_names_of_keys(name):
    assert is_secret_name(name)


@pytest.mark.parametrize(
    "name",
    ["PATH", "PWD", "OLDPWD", "max_tokens", "token_budget", "GIT_AUTHOR_NAME", "GIT_CONFIG_KEY_0"],
)
def test_ordinary_names(name):
    assert not is_secret_name(name)


def test_only_values_that_could_be_real_are_known(monkeypatch, tmp_path):
    real = {"A_TOKEN": "abc123def456", "ODD": "sk-0123456789abcdefghij"}
    harmless = {"B_TOKEN": "1", "DB_PASSWORD": "postgres", "SSL_KEY": str(tmp_path)}
    for name, value in {**real, **harmless, "URL": "redis://:pa55w0rd9@host"}.items():
        monkeypatch.setenv(name, value)
    known = set(known_secrets("given-key", None, "", "x"))
    assert known >= {*real.values(), "pa55w0rd9", "given-key"}
    assert known.isdisjoint({*harmless.values(), "", "x"})


def test_a_key_that_contains_another_is_masked_whole():
    assert redact("a 12345678-tail b", ["12345678", "12345678-tail", ""]) == "a [redacted] b"
