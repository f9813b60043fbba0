"""Imports point one way: down the table in notebooks/contributing.md."""

import ast
from pathlib import Path

import xforecast

PACKAGE = Path(xforecast.__file__).parent
TOP_DOWN = [
    *("accessor", "auto", "storage", "tables", "model", "evaluation", "labels", "blocks"),
    *("kernels", "learners", "features", "threads", "checks"),
]
CONVENIENCES = {("model/compact.py", "storage"), ("evaluation/result.py", "plot")}


def imported(node):
    """Yield the parts of the package that are imported when the code runs."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.Import | ast.ImportFrom):
        assert not getattr(node, "level", 0), "imports are absolute"
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        names = [(prefix + alias.name).split(".") for alias in node.names]
        yield from (name[1] for name in names if name[0] == "xforecast" and name[1:])
    for child in ast.iter_child_nodes(node):
        yield from imported(child)


def test_each_folder_imports_only_from_those_below_it():
    upward = set()
    for place, layer in enumerate(TOP_DOWN[1:], start=1):
        paths = [*PACKAGE.glob(f"{layer}/**/*.py"), *PACKAGE.glob(f"{layer}.py")]
        assert paths
        for path in paths:
            parts = set(imported(ast.parse(path.read_bytes()))) - set(TOP_DOWN[place:])
            upward |= {(path.relative_to(PACKAGE).as_posix(), part) for part in parts}
    assert upward == CONVENIENCES


def test_every_folder_has_a_place():
    folders = {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    assert folders - set(TOP_DOWN) == {"datasets", "plot"}
