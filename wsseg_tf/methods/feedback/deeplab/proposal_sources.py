"""Mask proposals from selective search, or from the files that MCG has written."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wsseg_tf.config.vgg16 import ProposalSettings
from wsseg_tf.core.errors import DatasetError, RecipeError
from wsseg_tf.core.fingerprints import compute_file_digest, compute_fingerprint
from wsseg_tf.core.limits import MATLAB_LIMIT
from wsseg_tf.datasets.images import decode_thumbnail
from wsseg_tf.datasets.shards import ImageRecord, ImageShards
from wsseg_tf.execution.feature_extraction import FeatureExtractor, FeatureStage
from wsseg_tf.execution.shards import Shards
from wsseg_tf.execution.sources import AbsentSource, Source
from wsseg_tf.ops.mcg import read_mcg
from wsseg_tf.ops.proposals import Proposals
from wsseg_tf.ops.selective_search import run_selective_search


class BoxedProposals(NamedTuple):
    """`Proposals` with their bounding boxes, and the image at their resolution.

    Attributes:
        superpixels: See `Proposals`.
        members: See `Proposals`.
        boxes: See `Proposals.compute_boxes`.
        image: uint8 RGB [height, width, 3], for GrabCut.
    """

    superpixels: np.ndarray
    members: np.ndarray
    boxes: np.ndarray
    image: np.ndarray

    @property
    def proposals(self) -> Proposals:
        """The masks alone."""
        return Proposals(self.superpixels, self.members)


class ProposalSource:
    """Generates or reads the proposals that a recipe asks for.

    Attributes:
        stage: The feature stage that `extract` runs.
    """

    def __init__(self, settings: ProposalSettings) -> None:
        self._settings = settings
        self._uses_mcg = settings.source == "mcg"
        self.stage = FeatureStage(
            id="mask proposals",
            label="Generating proposals",
            record_type=BoxedProposals,
            function=self._compute_proposals,
            settings=settings.model_copy(update={"folder": ""}),  # MCG's files are hashed instead.
            bytes_per_image=6 * settings.long_side**2 + 500 * settings.count,
            schema_version=1,
        )

    def extract(self, extractor: FeatureExtractor) -> Shards[BoxedProposals]:
        """Returns the proposals of the extractor's images, through the feature store."""
        image_files = extractor.image_files
        mcg_paths: Source[Path | None] = AbsentSource(image_files.sizes)
        if self._uses_mcg:
            mcg_paths = _FilePaths([self._get_mcg_path(i.name) for i in extractor.images.images])
        return extractor.extract(self.stage, image_files, mcg_paths)

    def generate(self, record: ImageRecord) -> BoxedProposals:
        """Returns the proposals of one image."""
        mcg_path = self._get_mcg_path(record.name) if self._uses_mcg else None
        return self._compute_proposals(record.image, mcg_path)

    def fingerprint_input_files(self, images: ImageShards) -> list[Sequence[str]]:
        """See `Method.fingerprint_input_files`."""
        if not self._uses_mcg:
            return []
        paths = {image.name: self._get_mcg_path(image.name) for image in images.images}
        missing = sorted(str(path) for path in paths.values() if not path.is_file())
        if missing:
            raise DatasetError(
                f"{len(missing)} files of MCG proposals are missing:", details=missing
            )
        fingerprints = []
        for shard in images.shards:
            digests = [compute_file_digest(paths[image.name]) for image in shard]
            fingerprints.append(compute_fingerprint(digests))
        return [fingerprints]

    def _get_mcg_path(self, image_name: str) -> Path:
        if not self._settings.folder:
            raise RecipeError(
                "MCG proposals are read from files.",
                hint="Pass `settings={'feedback.proposals.folder': 'DIRECTORY'}`.",
            )
        return Path(self._settings.folder, image_name).expanduser().absolute().with_suffix(".mat")

    def _compute_proposals(self, content: bytes, mcg_path: Path | None) -> BoxedProposals:
        settings = self._settings
        image = decode_thumbnail(content, settings.long_side)
        if mcg_path is None:
            proposals = run_selective_search(
                image, settings.count, settings.partitions, settings.most_border
            )
        else:
            height, width, _ = image.shape
            mcg_content = MATLAB_LIMIT.read(mcg_path)
            proposals = read_mcg(mcg_content, str(mcg_path), settings.count, (height, width))
        return BoxedProposals(*proposals, proposals.compute_boxes(), image)


@dataclasses.dataclass(frozen=True)
class _FilePaths:
    """A source with one path per shard, fingerprinted by the file's content."""

    paths: Sequence[Path]

    @functools.cached_property
    def fingerprints(self) -> Sequence[str]:
        return [compute_file_digest(path) for path in self.paths]

    @property
    def sizes(self) -> Sequence[int]:
        return [1] * len(self.paths)

    def read(self, indices: Iterable[int]) -> Iterator[Path]:
        return (self.paths[index] for index in indices)

    def select_shard(self, index: int) -> "_FilePaths":
        return _FilePaths([self.paths[index]])
