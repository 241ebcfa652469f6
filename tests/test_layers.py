import ast
from pathlib import Path

import uidjax

LAYERS = [
    "errors",
    "collector",
    "display",
    "units",
    "graph",
    "machine",
    "options",
    "model",
    "formats",
    "examples",
    "files",
    "plan",
    "generate",
    "engine",
    "jobs",
    "strategy",
    "solving",
    "forecasting",
    "bounds",
    "compiling",
    "analysis",
    "pictures",
    "cli",
    "__main__",
]


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "uidjax":
            yield from node.module.split(".")[1:2] or [alias.name for alias in node.names if alias.name in LAYERS]


def test_imports_run_one_way_through_the_layers():
    package, upward = Path(uidjax.__file__).parent, []
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        if path.name == "runner.py" or path.name == "zero_rows.py":
            continue
        own = LAYERS.index(path.relative_to(package).with_suffix("").parts[0])
        upward += [(path.name, layer) for layer in imported_layers(path) if LAYERS.index(layer) > own]
    assert upward == []
