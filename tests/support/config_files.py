"""Loading a config from text."""

from textwrap import dedent

import pytest

from iterant.config import load_config
from iterant.errors import UsageError


def load(folder, text, name="iterant.yml"):
    (folder / name).write_text(dedent(text).lstrip("\n"), encoding="utf-8")
    return load_config(None, folder)


def refusal(folder, text):
    with pytest.raises(UsageError) as caught:
        load(folder, text)
    return str(caught.value)


def options(config, strategy="goal"):
    return config.run_options(strategy, model_overridden=False)
