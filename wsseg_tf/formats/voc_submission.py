"""The archive that PASCAL VOC's evaluation server takes."""

import io
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.files import replace_atomically
from wsseg_tf.datasets.classes import normalize_name
from wsseg_tf.datasets.labels import build_label_table
from wsseg_tf.datasets.masks import encode_mask, read_mask
from wsseg_tf.formats.voc import VOC_CLASSES

SUBMISSION_FILE = "submission.tar.gz"
_ARCHIVE_DIRECTORY = "results/VOC2012/Segmentation/comp6_test_cls"


class Submission:
    """A submission that is validated before its masks are predicted."""

    def __init__(self, classes: Sequence[str], image_names: Sequence[str]) -> None:
        """Checks that the server can accept the masks.

        Args:
            classes: The model's classes, starting with the background.
            image_names: The images to be submitted.

        Raises:
            DatasetError: If a class is not one of VOC's, or two images have the same stem.
        """
        if unknown := [name for name in classes if normalize_name(name) not in VOC_CLASSES]:
            raise DatasetError(f"The VOC server does not know these classes: {', '.join(unknown)}.")
        if len({PurePosixPath(name).stem for name in image_names}) < len(image_names):
            raise DatasetError(
                "The VOC server identifies an image by its name without directory and extension,"
                " and some share one."
            )
        self._class_count = len(classes)
        self._label_table = build_label_table(classes, VOC_CLASSES)

    def write(self, path: Path, masks: Mapping[str, Path]) -> None:
        """Writes the archive atomically, with the masks remapped to VOC's labels.

        Args:
            path: The `.tar.gz` file to create.
            masks: Each image's mask file, by image name.

        Raises:
            DatasetError: If a mask is missing or invalid.
        """
        with replace_atomically(path) as partial, tarfile.open(partial, "w:gz") as archive:
            for name, mask_path in sorted(masks.items()):
                content = encode_mask(self._label_table[read_mask(mask_path, self._class_count)])
                member = tarfile.TarInfo(f"{_ARCHIVE_DIRECTORY}/{PurePosixPath(name).stem}.png")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
