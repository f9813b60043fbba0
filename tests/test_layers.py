"""Imports point one way: down the table in notebooks/contributing.md, with no circle of files."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import xforecast

PACKAGE = Path(xforecast.__file__).parent
FILES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def imported(path):
    """Yield the package's modules that a file imports anywhere, if only for their types."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "imports are absolute"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, _, name = (prefix + alias.name).partition(".")
                if package == "xforecast" and name:
                    yield name if name in FILES else name.rpartition(".")[0]


def layers():
    page = (Path(__file__).parents[1] / "notebooks/contributing.md").read_text()
    cells = re.findall(r"^\| (`.*?) \|", page.partition("## The map")[2].split("\n## ")[0], re.M)
    return [name for cell in cells for name in re.findall(r"`(\w+)", cell)]


def test_each_folder_imports_only_from_those_below_it():
    order = layers()
    assert set(order) == {name.partition(".")[0] for name in FILES}
    for name, path in FILES.items():
        assert name == "demo" or not re.search("^ *import xforecast", path.read_text(), re.M)
        allowed = order[order.index(name.partition(".")[0]) :]
        assert {other.partition(".")[0] for other in imported(path)} <= set(allowed), name


def test_no_files_import_each_other_in_a_circle():
    graph = {name: set(imported(path)) for name, path in FILES.items()}
    assert set(TopologicalSorter(graph).static_order()) == set(FILES)


def test_each_name_of_a_file_or_a_class_means_one_thing():
    files = [path.name for path in FILES.values() if path.name != "__init__.py"]
    classes = [
        n for path in FILES.values() for n in re.findall(r"^class (\w+)", path.read_text(), re.M)
    ]
    assert not [name for name, count in Counter([*files, *classes]).items() if count > 1]
