"""Every module of `tools/` imports, and every tool prints its help."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY_ROOT = Path(__file__).parents[2]
TOOL_FLAGS = {
    "tools.ablation": "tagged voc work recipe set splits without photos seeds",
    "tools.benchmark": "baseline tagged voc out jobs set",
    "tools.benchmark.calls": "api saved_model image report",
    "tools.benchmark.phases": "data image_root out recipe set report",
    "tools.check_review": "model tagged voc split out recipe set",
    "tools.compare_crf": "model data split",
    "tools.few_masks": "tagged voc work recipe set counts",
    "tools.kills": "out commands kills seed",
    "tools.other_classes": "tagged voc work recipe set split without",
    "tools.overfit": "voc split recipe steps set",
    "tools.proposal_quality": "voc split recipe set",
    "tools.scale_out": "out ways images",
    "tools.scaling": "tagged out sizes side blocks set",
}
# One process for all tools, so that TensorFlow is imported only once.
COLLECT_HELP_SCRIPT = """
import contextlib, importlib, io, json, pkgutil, runpy, sys
import tools

results = {}
for module_info in pkgutil.walk_packages(tools.__path__, "tools."):
    if hasattr(importlib.import_module(module_info.name), "main"):
        name = module_info.name.removesuffix(".__main__")
        sys.argv = [name, "--help"]
        with contextlib.redirect_stdout(io.StringIO()) as output:
            try:
                runpy.run_module(name, run_name="__main__")
            except SystemExit as error:
                results[name] = [error.code, output.getvalue()]
print(json.dumps(results))
"""

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The tools need a POSIX system.")


@pytest.fixture(scope="module")
def help_results():
    """The exit status and the output of `--help`, by tool."""
    command = [sys.executable, "-c", COLLECT_HELP_SCRIPT]
    process = subprocess.run(command, cwd=REPOSITORY_ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def test_every_tool_is_covered(help_results):
    assert help_results.keys() == TOOL_FLAGS.keys()


@pytest.mark.parametrize("tool", TOOL_FLAGS)
def test_help_lists_usage_and_flags(help_results, tool):
    exit_status, output = help_results[tool]
    assert exit_status == 0
    assert f"Usage: python -m {tool} " in output
    for flag in TOOL_FLAGS[tool].split():
        assert f"\n  --{flag} " in output
