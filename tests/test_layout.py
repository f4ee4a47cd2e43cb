import ast
import configparser
import subprocess
import sys
from pathlib import Path

import monai_mammo as mm

ROOT = Path(__file__).parents[1]
BASE = {"errors", "files", "tables", "stats"}
SCORING = BASE | {"evaluation", "report"}
TORCH = {"torch", "monai", "ignite"}
MAY_IMPORT = {
    "errors": set(),
    "files": {"errors"},
    "stats": set(),
    "tables": {"errors"},
    "evaluation": BASE,
    "report": SCORING,
    "imaging": BASE,
    "datasets": BASE | {"imaging"},
    "preparing": BASE | {"imaging", "datasets", "torch"},
    "transforms": BASE | TORCH | {"imaging"},
    "networks": {"errors", "torch", "monai"},
    "collect": SCORING | {"torch"},
    "handlers": SCORING | TORCH | {"collect", "lightning"},
}
PARTS = {path.stem for path in (ROOT / "monai_mammo").iterdir()}


def imported(path):
    """Our parts, and the outside packages, that a file imports anywhere."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                yield name.removeprefix("monai_mammo.").split(".")[0]


def test_imports_run_one_way():
    for path in (ROOT / "monai_mammo").rglob("*.py"):
        part = Path(path.relative_to(ROOT).parts[1]).stem
        if part in MAY_IMPORT:
            assert set(imported(path)) & (PARTS | TORCH | {"lightning"}) <= MAY_IMPORT[part] | {part}, path


def test_every_package_is_shipped():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    folders = {".".join(path.parent.relative_to(ROOT).parts) for path in (ROOT / "monai_mammo").rglob("__init__.py")}
    assert set(setup["options"]["packages"].split()) == folders | {"monai_mammo.configs", "monai_mammo.bundles"}


def test_dir_lists_every_public_name_and_none_needs_an_optional_package():
    assert set(mm.__all__) <= set(dir(mm))
    # None in sys.modules makes an import fail, as it does where the package is not installed.
    program = """
import inspect, sys
sys.modules.update(dict.fromkeys(["lightning", "pytorch_lightning", "transformers", "matplotlib"]))
import monai_mammo
print(len(inspect.getmembers(monai_mammo)))
"""
    listed = subprocess.run([sys.executable, "-c", program], check=True, stdout=subprocess.PIPE).stdout
    assert int(listed) >= len(mm.__all__)
