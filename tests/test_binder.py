import json
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_binder_installs_what_the_notebooks_import():
    lines = (ROOT / "binder/requirements.txt").read_text().splitlines()
    lines += tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    installed = {re.match(r"[\w-]*", line)[0].lower() for line in lines} | {"xforecast"}
    owners = packages_distributions()
    for path in (ROOT / "notebooks").glob("*.ipynb"):
        cells = json.loads(path.read_text("utf-8"))["cells"]
        code = "\n".join("".join(c["source"]) for c in cells if c["cell_type"] == "code")
        modules = set(re.findall(r"^(?:import|from) (\w+)", code, re.M))
        modules |= {"pyarrow"} if "parquet" in code else set()
        for module in modules - sys.stdlib_module_names:
            assert {*map(str.lower, owners.get(module, [module]))} & installed, (path.name, module)
