"""Holds the code to docs/architecture.md."""

import ast
import re
from collections import Counter
from pathlib import Path

import uidjax

PACKAGE = Path(uidjax.__file__).parent
TREES = {path: ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py"}
PAGE = (Path(__file__).resolve().parents[1] / "docs" / "architecture.md").read_text("utf-8")
ROWS = re.findall(r"^\| (`.*?) \|", PAGE.partition("| Layer |")[2].partition("\n\n")[0], re.MULTILINE)
LAYERS = [layer for row in ROWS for layer in re.findall(r"`(\w+)`", row)]


def layer_of(path):
    return path.relative_to(PACKAGE).with_suffix("").parts[0]


def imports_of(tree):
    """Dotted names, from `import`, from `from` and from calls of `import_module` on a plain string."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            yield from (argument.value for argument in node.args if isinstance(argument, ast.Constant))


def importers_of(module):
    return {
        path for path, tree in TREES.items() if any(f"{name}.".startswith(f"{module}.") for name in imports_of(tree))
    }


def test_the_page_lists_every_layer():
    assert sorted(LAYERS) == sorted({layer_of(path) for path in TREES})


def test_imports_run_one_way_through_the_layers():
    upward = [
        (path.name, layer)
        for height, layer in enumerate(LAYERS)
        for path in importers_of(f"uidjax.{layer}")
        if LAYERS.index(layer_of(path)) < height
    ]
    assert upward == []


def test_only_notebook_display_and_the_plot_of_bounds_reach_up_through_the_front_door():
    users = {path.name for path, tree in TREES.items() if "uidjax" in imports_of(tree)}
    assert users == {"display.py", "result.py"}


def test_plans_are_made_without_arrays_and_the_engine_knows_no_diagram():
    assert "plan" not in map(layer_of, importers_of("numpy") | importers_of("jax"))
    planners = [f"uidjax.plan.{name}" for name in ("contraction", "elimination", "scheduling", "sdag")]
    assert "engine" not in [layer_of(path) for module in ("uidjax.model", *planners) for path in importers_of(module)]


def test_one_file_of_the_bounds_reads_the_clock_and_only_the_schedule_has_deadlines():
    assert [path.name for path in importers_of("time") if layer_of(path) == "bounds"] == ["deadline.py"]
    outside = {path.name for path in importers_of("uidjax.bounds.schedule") if path.parent.name != "schedule"}
    assert outside == {"anytime.py"}


def test_no_type_name_is_used_twice():
    names = Counter()
    for node in (node for tree in TREES.values() for node in tree.body):
        if isinstance(node, ast.ClassDef):
            names[node.name.lstrip("_")] += 1
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            names.update(re.findall(r"^_?([A-Z]+[a-z]\w*)$", target))
    assert [name for name, count in names.items() if count > 1] == []
