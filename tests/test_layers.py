"""Imports point down."""

import ast
from pathlib import Path

import pytest

import kcenter_spark

PACKAGE = Path(kcenter_spark.__file__).parent
BELOW = {
    "geometry": set(),
    "solvers": {"geometry"},
    "tables": {"geometry", "pyspark"},
    "spark": {"geometry", "solvers", "tables", "pyspark"},
    "results": {"geometry", "tables"},
    "drivers": {"geometry", "solvers", "tables", "spark", "results", "pyspark"},
    "ml": {"geometry", "tables", "spark", "results", "drivers", "pyspark"},
    "cli": {"tables", "spark", "results", "drivers", "pyspark"},
}


def imported_layers(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = f"{getattr(node, 'module', None) or ''}.{alias.name}".strip(".").split(".")
                yield parts[1] if parts[0] == "kcenter_spark" else parts[0]


@pytest.mark.parametrize("layer", sorted(folder.parent.name for folder in PACKAGE.glob("*/__init__.py")))
def test_a_layer_imports_only_those_below_it(layer):
    used = {name for file in (PACKAGE / layer).rglob("*.py") for name in imported_layers(file)}
    assert used & {*BELOW, "pyspark"} <= BELOW[layer] | {layer}
