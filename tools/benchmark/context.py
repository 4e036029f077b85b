"""The inputs, the directories and the process measurements that the benchmark's jobs share."""

import dataclasses
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from PIL import Image

from tools.benchmark.flops import count_dinov2_flops
from tools.benchmark.table import ResultTable
from tools.processes import WSSEG_COMMAND, ResourceUsage, measure_command
from wsseg_tf.artifacts.run_directory import RunDirectory
from wsseg_tf.config.mlp_feedback import MlpFeedbackRecipe


@dataclasses.dataclass(frozen=True)
class BenchmarkContext:
    """The state of one benchmark.

    Attributes:
        baseline_command: The baseline's program and its first arguments.
        tagged_directory: Holds `tags.csv` and `images/`.
        voc_root: The images to predict, with their ground truth.
        output_directory: Holds the models, the masks and wsseg's cache.
        settings: Changes to wsseg's default recipe.
        table: Receives the results.
    """

    baseline_command: Sequence[str]
    tagged_directory: Path
    voc_root: Path
    output_directory: Path
    settings: Mapping[str, object]
    table: ResultTable

    @property
    def run(self) -> RunDirectory:
        """wsseg's model, which the job `train` writes."""
        return RunDirectory(self.output_directory / "run")

    @property
    def baseline_model_path(self) -> Path:
        """The baseline's model, which the job `train` writes."""
        return self.output_directory / "baseline.model"

    def list_voc_images(self) -> list[Path]:
        """Returns the sorted images of all splits."""
        return sorted((self.voc_root / "JPEGImages").iterdir())

    def measure_wsseg(self, *arguments: str) -> ResourceUsage:
        """Runs `wsseg` with `arguments`."""
        return self._measure_command(*WSSEG_COMMAND, *arguments)

    def measure_baseline(self, *arguments: str | Path) -> ResourceUsage:
        """Runs the baseline with `arguments`."""
        return self._measure_command(*self.baseline_command, *arguments)

    def measure_module(self, module_name: str, *arguments: str) -> ResourceUsage:
        """Runs a Python module with `arguments`."""
        return self._measure_command(sys.executable, "-m", module_name, *arguments)

    def count_trunk_flops(self, image_paths: Sequence[Path], is_training: bool = False) -> float:
        """Returns the trunk's operations for all images, at the resolution of `run`'s recipe."""
        recipe = self.run.read_manifest().recipe
        assert isinstance(recipe, MlpFeedbackRecipe)
        scale = recipe.trunk.training_scale if is_training else 1
        long_side = scale * recipe.trunk.long_side
        return count_dinov2_flops(self.run.trunk_directory, long_side, image_paths)

    def create_empty_directory(self, name: str) -> Path:
        """Returns the subdirectory `name` of the output, with any earlier content deleted."""
        directory = self.output_directory / name
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        return directory

    def write_single_image(self, size: tuple[int, int] | None = None) -> Path:
        """Writes VOC's first image, at `size` (width, height), alone in a directory. Returns it."""
        path = self.create_empty_directory("single_image") / "image.jpg"
        with Image.open(self.list_voc_images()[0]) as image:
            image.resize(size or image.size).save(path, quality=92)
        return path

    def _measure_command(self, *command: str | Path) -> ResourceUsage:
        return measure_command(command, self.output_directory / "cache")
