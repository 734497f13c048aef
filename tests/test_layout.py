"""Imports run one way."""

import ast
from importlib.util import resolve_name

import pytest

from tests.helpers import ROOT

# Each may import those before it.
ORDER = [
    *("support", "nn", "baselines", "pdes", "data", "shapes", "io", "datasets", "tasks"),
    *("surrogate", "evaluation", "training", "inference", "reports", "runs", "cli"),
]
PACKAGE = ROOT / "lno_plugin"


def imported(path):
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_every_module_has_a_place_in_the_order():
    found = {path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")}
    assert found == {*ORDER, "__init__.py", "__main__.py"}


@pytest.mark.parametrize("name", ORDER)
def test_a_package_imports_only_those_before_it(name):
    allowed = ["nn"] if name == "nn" else ORDER[: ORDER.index(name) + 1]
    for path in (PACKAGE / name).rglob("*.py"):
        ours = {
            module.split(".")[1] for module in imported(path) if module.startswith("lno_plugin")
        }
        assert ours <= set(allowed), path
