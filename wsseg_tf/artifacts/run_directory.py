"""The directory that `train` writes: settings and plain weights, never code or a graph."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from wsseg_tf.artifacts.mask_manifest import MaskManifest
from wsseg_tf.artifacts.migrations import RUN_FORMAT
from wsseg_tf.artifacts.ownership import OwnedFiles, delete_intact_records, delete_work_directory
from wsseg_tf.config.base import Recipe
from wsseg_tf.config.loading import parse_recipe
from wsseg_tf.core.errors import ArtifactError, OutputExistsError
from wsseg_tf.core.files import WORK_DIRECTORY_NAME
from wsseg_tf.core.locks import lock_exclusive
from wsseg_tf.core.symlinks import check_trees_inside
from wsseg_tf.datasets.masks import CLASSES_FILE, derive_mask_names
from wsseg_tf.metrics.iou import Scores

# Distinguishes wsseg's TensorBoard files from the user's in the same directory.
SUMMARY_SUFFIX = ".wsseg"


@dataclasses.dataclass(frozen=True)
class RunSummary:
    """What a run reports. `api.training.Run` describes the fields."""

    photos: int
    classes: dict[str, int]
    unreliable: dict[str, list[str]]
    rounds: list[dict[str, float]]
    scores: Scores | None


@dataclasses.dataclass(frozen=True)
class RunManifest:
    """The content of `run.json`.

    Attributes:
        fingerprint: A hash of the images, tags, annotated masks, recipe, trunk and validation set.
        classes: The name of each label, `background` first.
        recipe: Every setting.
        summary: The results.
    """

    fingerprint: str
    classes: tuple[str, ...]
    recipe: Recipe
    summary: RunSummary


class RunDirectory:
    """The paths of a run. It is finished when it has a manifest, which is published last."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_path = path / "run.json"
        self.head_path = path / "head.safetensors"
        self.report_path = path / "report.html"
        self.review_path = path / "review.json"
        self.trunk_directory = path / "trunk"
        self.mask_directory = path / "masks"
        self.log_directory = path / "logs"
        self.work_directory = path / WORK_DIRECTORY_NAME
        self._output_paths = (
            self.head_path,
            self.trunk_directory,
            self.mask_directory,
            self.report_path,
            self.review_path,
            self.manifest_path,
        )

    def read_manifest(self) -> RunManifest:
        """Returns the manifest, migrated to the current format.

        Raises:
            ArtifactError: If this is not a finished run, or its manifest cannot be read.
            RecipeError: If a stored setting is invalid.
        """
        if not self.manifest_path.is_file():
            if self.work_directory.is_dir():
                raise ArtifactError(f"The run {self.path} is unfinished. Run its `train` again.")
            reason = "it has no run.json" if self.path.exists() else "it does not exist"
            raise ArtifactError(f"{self.path} is not a run directory: {reason}.")
        with RUN_FORMAT.read(self.manifest_path) as content:
            summary = dict(content["summary"])
            if summary["scores"] is not None:
                summary["scores"] = Scores(**summary["scores"])
            return RunManifest(
                content["key"],
                tuple(content["classes"]),
                parse_recipe(content["recipe"]),
                RunSummary(**summary),
            )

    def write_manifest(self, manifest: RunManifest) -> None:
        """Writes `run.json` in the current format."""
        content = {
            "key": manifest.fingerprint,
            "classes": manifest.classes,
            "recipe": manifest.recipe.model_dump(),
            "summary": dataclasses.asdict(manifest.summary),
        }
        RUN_FORMAT.write(self.manifest_path, content)

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """Locks the directory for one `train`.

        Raises:
            OutputExistsError: If it is not a run, and has files that a run would replace.
            StorageError: If another command has locked it.
        """
        with lock_exclusive(self.path):
            check_trees_inside(self.path, self.log_directory.name)
            if not self.manifest_path.exists() and not self.work_directory.exists():
                for path in (*self._output_paths, self.log_directory):
                    if path.exists():
                        raise OutputExistsError(
                            f"{path} exists, and was not written by wsseg.",
                            hint="Choose another `out`.",
                        )
            yield

    def is_finished(self, *fingerprints: str) -> bool:
        """Returns whether a run with one of `fingerprints` is here and complete.

        Raises:
            OutputExistsError: If another run is here.
            ArtifactError: If that run is here, but some of its files are missing.
        """
        if not self.manifest_path.exists():
            return False
        if self.read_manifest().fingerprint not in fingerprints:
            raise OutputExistsError(
                f"{self.path} holds a finished run with other images, tags or settings.",
                hint="Choose another `out`, or pass `overwrite=True`.",
            )
        missing_names = [path.name for path in self._output_paths if not path.exists()]
        if missing_names:
            raise ArtifactError(
                f"The run {self.path} is missing {', '.join(missing_names)}.",
                hint="Pass `overwrite=True` to train it again.",
            )
        return True

    def check_replaceable(self, image_names: Sequence[str]) -> None:
        """Raises `OutputExistsError` if a run on these images would replace a user's file."""
        mask_paths = [self.mask_directory / name for name in derive_mask_names(image_names)]
        files, _ = self._open_files()
        files.check_replaceable([*self._get_file_paths(), *mask_paths])

    def create_work_directory(self) -> None:
        """Marks the run as in progress. Unless it resumes, an earlier run's logs are deleted."""
        if not self.work_directory.exists():
            for directory in list(self.log_directory.glob("*/")):
                delete_summaries(directory)
            self.work_directory.mkdir()

    def delete_work_directory(self) -> None:
        """Deletes the intermediate results, if there are any."""
        delete_work_directory(self.work_directory)

    @contextlib.contextmanager
    def stage_outputs(self) -> Iterator["RunDirectory"]:
        """Yields a staging run to fill. An earlier run stays usable until the block has ended.

        Raises:
            OutputExistsError: If a file to replace has been edited in the meantime.
        """
        files, earlier_mask_paths = self._open_files()
        with files.stage_files(earlier_mask_paths, self.manifest_path) as staging_directory:
            yield RunDirectory(staging_directory)
        self.delete_work_directory()

    def _get_file_paths(self) -> list[Path]:
        """Returns the files that every run has."""
        return [
            self.head_path,
            self.trunk_directory / "config.json",
            self.trunk_directory / "model.safetensors",
            self.mask_directory / CLASSES_FILE,
            self.report_path,
            self.review_path,
            self.manifest_path,
        ]

    def _open_files(self) -> tuple[OwnedFiles, list[Path]]:
        """Also returns the files that the manifest of an earlier run's masks lists."""
        files = OwnedFiles(self.path)
        for marker_path in (self.work_directory, self.manifest_path):
            if marker_path.exists():
                files.claim(self._get_file_paths(), marker_path)
        mask_manifest = MaskManifest.read(self.mask_directory)
        if mask_manifest is None:
            return files, []
        return files, mask_manifest.claim_files(files, self.mask_directory)


def delete_summaries(directory: Path) -> None:
    """Deletes the TensorBoard files that wsseg wrote in `directory`, and then it if it is empty."""
    delete_intact_records(directory.glob(f"events.out.tfevents.*{SUMMARY_SUFFIX}"))
    with contextlib.suppress(OSError):
        directory.rmdir()
