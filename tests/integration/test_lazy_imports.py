"""TensorFlow takes seconds to import, so commands that run no network must not load it."""

import json
import subprocess
import sys
from pathlib import Path

PROJECT_ROOT = Path(__file__).parents[2]

IMPORT_MODULES_SCRIPT = """
import importlib, pkgutil
for package_name in ("wsseg_tf.cli", "wsseg_tf.api", "wsseg_tf.execution"):
    package = importlib.import_module(package_name)
    for module in pkgutil.walk_packages(package.__path__, f"{package_name}."):
        if module.name != "wsseg_tf.execution.beam":
            importlib.import_module(module.name)
"""
RUN_COMMANDS_SCRIPT = """
import json, sys
from wsseg_tf.cli.main import main
for arguments in json.loads(sys.argv[1]):
    assert main(arguments) == 0, arguments
"""
PRINT_MODULES_SCRIPT = """
import sys
print(*sys.modules)
"""


def list_imported_modules(script, *arguments):
    """Runs `script` in a new process, and returns the names in its `sys.modules`."""
    command = [sys.executable, "-c", script + PRINT_MODULES_SCRIPT, *arguments]
    result = subprocess.run(command, cwd=PROJECT_ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return set(result.stdout.splitlines()[-1].split())


def test_importing_cli_api_and_execution_does_not_load_tensorflow():
    modules = list_imported_modules(IMPORT_MODULES_SCRIPT)
    assert {"wsseg_tf.cli.train", "wsseg_tf.api.segmenter", "wsseg_tf.execution.cluster"} <= modules
    assert not modules & {"tensorflow", "keras"}


def test_commands_without_a_model_do_not_load_tensorflow(val_directory, tmp_path):
    mask_flag = f"--masks={val_directory / 'true_masks'}"
    data_flag = f"--data={val_directory}"
    commands = [
        ["convert", mask_flag, data_flag, "--to=coco", f"--out={tmp_path / 'coco.json'}"],
        ["prepare", data_flag, f"--out={tmp_path / 'prepared'}"],
        ["cache"],
        ["evaluate", mask_flag, data_flag],
        ["evaluate", mask_flag, f"--data={tmp_path / 'prepared'}"],
    ]
    modules = list_imported_modules(RUN_COMMANDS_SCRIPT, json.dumps(commands))
    assert "wsseg_tf.pipelines.evaluation" in modules
    assert not modules & {"tensorflow", "keras"}
