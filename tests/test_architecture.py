"""Imports point one way, and the package starts light."""

import ast
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pylda

LAYERS = ["errors", "progress", "core", "inputs", "formula", "data", "rng", "display", "chunks", "tables", "selection"]
LAYERS += ["methods", "fitting", "distances", "series", "rules", "assessment", "inference", "diagnostics", "export"]
LAYERS += ["plots", "sklearn", "datasets"]
PACKAGE = Path(pylda.__file__).parent


def imports():
    """Each module's part of the package, and a module that it imports."""
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((part, path, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, path
                yield part, path, node.module


def test_imports_point_to_earlier_layers():
    backward = [
        (path.name, module)
        for part, path, module in imports()
        if part != "__init__"
        and module.startswith("pylda.")
        and LAYERS.index(module.split(".")[1]) > LAYERS.index(part)
    ]
    assert not backward


def test_core_knows_no_pandas_and_one_module_knows_formulaic():
    assert not [path.name for part, path, module in imports() if part == "core" and module == "pandas"]
    assert {path.name for _, path, module in imports() if module.startswith("formulaic")} == {"terms.py"}


def test_a_plain_analysis_loads_nothing_heavy():
    script = """
import sys
from pylda import dataset, lda, predict, table
fit = lda("Species ~ .", dataset("iris"), CV=True)
str(fit), str(table(fit.grouping, predict(fit).class_))
print(sorted({"scipy", "matplotlib", "sklearn", "dask", "formulaic", "narwhals"} & sys.modules.keys()))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True, cwd=PACKAGE.parent
    )
    assert done.stdout.strip() == "[]"


def nodes():
    for path in PACKAGE.rglob("*.py"):
        yield from ((path, node) for node in ast.walk(ast.parse(path.read_text("utf-8"))))


def test_the_package_has_no_assert():
    assert not [(path.name, node.lineno) for path, node in nodes() if isinstance(node, ast.Assert)]


def test_no_class_name_is_used_twice():
    names = Counter(node.name for _, node in nodes() if isinstance(node, ast.ClassDef) and node.name[0] != "_")
    assert not [name for name, count in names.items() if count > 1]


def test_no_folder_is_crowded():
    assert max(Counter(path.parent for path in PACKAGE.rglob("*.py")).values()) <= 16


def test_fits_and_models_are_seldom_asked_for_their_class():
    kinds, names = [pylda.Rule, pylda.Model], set()
    while kinds:
        names.add((kind := kinds.pop()).__name__)
        kinds += kind.__subclasses__()
    tests = [
        (path.name, node.lineno)
        for path, node in nodes()
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance"
        if names.intersection(re.findall(r"\w+", ast.unparse(node.args[1])))
    ]
    assert len(tests) <= 5, tests
