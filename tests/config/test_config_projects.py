"""Whole files: the ones `init` writes, real ones from AgentUp, and the ones in the docs."""

import json
import re
from datetime import date, timedelta
from pathlib import Path

import jsonschema
import pytest
import yaml
from support.config_files import load, options
from support.generated import json_schema

from iterant.config import load_config
from iterant.config.scaffold import write_project
from iterant.errors import UsageError
from iterant.tools.loading import open_tools

ROOT = Path(__file__).parents[2]
AGENTUP_FILES = sorted((ROOT.parent / "shared/cases/agentup").glob("*.yml"))


async def test_a_new_project_validates_and_its_tool_runs(tmp_path):
    folder = tmp_path / "new"
    name = 'my: "agent" #1 ${HOME} é'
    paths = write_project(folder, name=name, agent_type="iterative", model="ollama:qwen3:8b")
    assert sorted(paths) == sorted(folder.iterdir())
    config = load_config(None, folder)
    assert (config.warnings, config.name, config.strategy()) == ([], name, "goal")
    assert options(config)["model"] == "ollama:qwen3:8b"
    jsonschema.validate(yaml.safe_load(config.path.read_text()), json_schema())
    async with open_tools(config.tool_sources(), pytest.fail) as (tool,):
        assert str(date.today() + timedelta(3)) in (await tool.call({"days": 3})).text


def test_changing_the_type_is_the_whole_migration(tmp_path):
    one, _ = write_project(tmp_path / "1", name="a", agent_type="Reactive", model="local")
    two, _ = write_project(tmp_path / "2", name="a", agent_type="iterative", model="local")
    assert one.read_text().replace("type: reactive", "type: iterative") == two.read_text()


@pytest.mark.parametrize("existing", ["iterant.yml", "agentup.yml", "agent_tools.py"])
def test_init_overwrites_and_hides_nothing(tmp_path, existing):
    (tmp_path / existing).write_text("mine")
    with pytest.raises(UsageError, match=existing):
        write_project(tmp_path, name="a", agent_type="reactive", model="local")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {existing: "mine"}


@pytest.mark.parametrize("path", AGENTUP_FILES, ids=lambda path: path.name)
def test_real_agentup_files_validate(path):
    config = load_config(path, path.parent)
    assert config.name
    assert sum("does not act on" in warning for warning in config.warnings) == 1
    assert "example-key" not in json.dumps(config.resolved())
    jsonschema.validate(yaml.safe_load(path.read_text()), json_schema())


@pytest.mark.parametrize("page", ["reference.md", "goals.md", "serving.md"])
def test_the_docs_examples_validate(tmp_path, page):
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert examples
    for example in examples:
        assert load(tmp_path, example).run_warnings == []
        jsonschema.validate(yaml.safe_load(example), json_schema())


def test_the_published_schema_is_current():
    published = json.loads((ROOT / "docs/iterant.schema.json").read_text())
    assert published == json_schema(), "run: make generate"


@pytest.mark.parametrize(
    "bad", [{"iterative": {"max_iterations": 101}}, {"agent_type": "x"}, {"chekcs": []}]
)
def test_the_schema_refuses_what_the_reader_refuses(bad):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(bad, json_schema())
