"""A dataset in any format, packed as TFRecords."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from wsseg_tf.core.locks import lock_exclusive
from wsseg_tf.core.progress import ProgressCallback, report_progress
from wsseg_tf.datasets.validation import validate_dataset
from wsseg_tf.execution.cluster import Cluster
from wsseg_tf.formats.data_source import DataSource, to_data_source
from wsseg_tf.pipelines.preparation import prepare_dataset


@dataclasses.dataclass(frozen=True)
class Prepared:
    """The result of `prepare`.

    Attributes:
        path: The prepared dataset.
        photos: The number of its images.
        classes: The number of images with each tag.
    """

    path: Path
    photos: int
    classes: dict[str, int]


def prepare(
    data: str | Path | DataSource,
    out: str | Path,
    *,
    beam: Sequence[str] | None = None,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
) -> Prepared:
    """Validates a dataset, and packs it into a directory that any `data` parameter accepts.

    Args:
        data: The tagged images. Their ground-truth masks are packed too, in separate files.
        out: The directory to write.
        beam: Apache Beam's options, to write the images' records on it.
        overwrite: Replace another dataset there.
        progress: Is called with each `Progress`, and cancels the call by returning False. By
            default, progress bars are drawn on standard error.

    Returns:
        The location and the counts.

    Raises:
        DatasetError: If an image, a mask or a tag file cannot be used.
        OutputExistsError: If `out` holds another dataset.
    """
    source = to_data_source(data)
    directory = Path(out).expanduser()
    cluster = Cluster(beam_options=beam)
    raw_dataset = source.read()
    with report_progress(progress), lock_exclusive(directory):
        dataset = validate_dataset(raw_dataset, source.skip_bad)
        prepare_dataset(dataset, raw_dataset.ground_truth, directory, cluster, overwrite)
    return Prepared(directory, sum(dataset.images.sizes), dataset.tag_counts)
