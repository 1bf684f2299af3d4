import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import generated

import iterant
from iterant.options import OPTIONS

DECLARATION = """
    patience: Annotated[int, Option(
        "Attempts without a gain.", "N", strategies=_ITERATE, ge=1, le=9,
        config=True, remote="sets", mcp="How long to go on.")] = 3
"""
USES = """
from pathlib import Path

import pytest
from support import generated

import iterant
from iterant.api.policy import Policy
from iterant.cli.app import app
from iterant.fronts.mcp.policy import McpPolicy
from iterant.fronts.mcp.tools import offered
from iterant.store.opening import open_store
from iterant.testing import ScriptedModel


def stored(outcome):
    return open_store(":memory:").find(outcome.run).settings["patience"]


def run(**options):
    return iterant.iterate("a | 1 word | max:1", **common, **options)


common = {"model": ScriptedModel(lambda prompt: "two words"), "store": ":memory:"}
Path("iterant.yml").write_text("patience: 5")
assert [stored(run()), stored(run(patience=4)), stored(run(config="iterant.yml"))] == [3, 4, 5]
assert stored(iterant.resume(run(patience=4).run, max_iterations=2, **common)) == 4
assert stored(iterant.resume(run().run, max_iterations=2, patience=6, **common)) == 6
assert iterant.ask("a", config="iterant.yml", **common).status == "done"
with pytest.raises(iterant.UsageError, match=r"\\(--patience\\) must be less than or equal to 9"):
    run(patience=10)
with pytest.raises(iterant.UsageError, match="goal has no option patience"):
    iterant.goal("a", patience=1)

for command, text in (("iterate", "a"), ("resume", "last"), ("serve", None), ("mcp", None)):
    words = [*filter(None, [text]), "--patience", "7"]
    assert app.commands[command].make_context(command, words).params["patience"] == 7
assert "patience" not in [flag.name for flag in app.commands["goal"].params]

assert generated.json_schema()["properties"]["patience"]["anyOf"][0]["maximum"] == 9
assert "    patience: int | None" in generated.keywords().partition("class IterateOptions")[2]

assert Policy({}, None).options("iterate", {"patience": 2})["patience"] == 2
tools = offered(McpPolicy({}, Path.cwd(), commands=False, folders=()))
assert tools["iterate"].input_schema["properties"]["patience"] == {
    "type": "integer", "minimum": 1, "maximum": 9, "description": "How long to go on."
}
assert "patience" not in tools["goal"].input_schema["properties"]
"""


def test_a_new_option_is_one_declaration(tmp_path):
    package = shutil.copytree(Path(iterant.__file__).parent, tmp_path / "src/iterant")
    source, place = (package / "options.py").read_text(), "\n    @property\n    def worker("
    assert source.count(place) == 1
    (package / "options.py").write_text(source.replace(place, DECLARATION + place))
    paths = os.pathsep.join(map(str, (package.parent, generated.ROOT / "tests")))
    environment = os.environ | {"PYTHONPATH": paths}
    subprocess.run([sys.executable, "-c", USES], cwd=tmp_path, env=environment, check=True)


def test_the_typed_keywords_are_current():
    assert generated.KEYWORDS.read_text() == generated.keywords(), "run: make generate"


@pytest.mark.parametrize("name", [name for name, option in OPTIONS.items() if option.sandbox])
def test_neither_a_config_nor_a_remote_caller_can_loosen_the_sandbox(name):
    option = OPTIONS[name]
    assert not (option.config or option.agentup or option.mcp)
    assert option.remote in (None, "refused")


def test_the_declarations_import_nothing_heavy():
    code = "import sys, iterant.cli.app; print({'pydantic', 'iterant.engine'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"set()"
