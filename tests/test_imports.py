"""import-linter looks for circles among siblings, and so misses one through an `__init__.py`."""

import graphlib
import tomllib
from pathlib import Path

import grimp


def test_no_module_imports_itself_by_way_of_others():
    graph = grimp.build_graph("iterant", cache_dir=None)
    settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    for contract in settings["tool"]["importlinter"]["contracts"]:
        for ignored in contract.get("ignored_imports", ()):
            for found in graph.find_matching_direct_imports(ignored):
                graph.remove_import(**found)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    graphlib.TopologicalSorter(imports).prepare()  # raises CycleError, which names the circle
