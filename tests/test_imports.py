"""import-linter looks for circles among siblings, and so misses one through an `__init__.py`."""

import graphlib

import grimp


def test_no_module_imports_itself_by_way_of_others():
    graph = grimp.build_graph("iterant", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    graphlib.TopologicalSorter(imports).prepare()  # raises CycleError, which names the circle
