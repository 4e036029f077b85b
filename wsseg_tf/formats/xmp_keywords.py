"""Images whose tags are their XMP keywords, as Lightroom and digiKam write them."""

import contextlib
import dataclasses
import itertools
from pathlib import Path
from xml.etree import ElementTree

from wsseg_tf.core.errors import DatasetError, UserError
from wsseg_tf.core.parallel import parallel_map
from wsseg_tf.datasets.discovery import (
    find_ground_truth,
    make_image_file,
    read_images,
    walk_images,
)
from wsseg_tf.datasets.images import open_image
from wsseg_tf.datasets.records import ImageFile, RawDataset
from wsseg_tf.formats.interface import DatasetFormat, ReadOptions

_KEYWORD_PATH = ".//{http://purl.org/dc/elements/1.1/}subject//{*}li"
# Detection opens at most this many images.
_SAMPLE_SIZE = 100


def read_xmp_keywords(root: Path, options: ReadOptions) -> RawDataset:
    """Reads the images under `root`, each with the keywords that are embedded in it.

    Returns:
        The images. One without keywords is an example of no class, and is counted in a note.

    Raises:
        DatasetError: If there is no image.
    """
    dataset = read_images(root)
    images = []
    errors = []
    outcomes = parallel_map(_read_keywords, dataset.images)
    for image, outcome in zip(dataset.images, outcomes, strict=True):
        if isinstance(outcome, DatasetError) and options.needs_tags:
            errors.append(str(outcome))
        else:
            images.append(dataclasses.replace(image, tags=_get_keywords(outcome)))
    notes = list(dataset.notes)
    if options.needs_tags and (untagged_count := sum(not image.tags for image in images)):
        notes.append(
            f"The tags are the images' XMP keywords. {untagged_count} of the {len(images)} images"
            " have none, and are negatives for every class. Remove any that are not tagged yet."
        )
    return RawDataset(tuple(images), find_ground_truth(root, images), tuple(errors), tuple(notes))


def _get_keywords(outcome: tuple[str, ...] | DatasetError) -> tuple[str, ...]:
    return () if isinstance(outcome, DatasetError) else outcome


def _read_keywords(file: ImageFile) -> tuple[str, ...] | DatasetError:
    packet = b""
    # Validation reports an image that cannot be opened.
    with contextlib.suppress(UserError, OSError), open_image(file.read(), file.name) as image:
        packet = image.info.get("xmp") or b""
    if not packet:
        return ()
    try:
        elements = ElementTree.fromstring(packet.strip(b"\0 \r\n")).findall(_KEYWORD_PATH)
    except (ElementTree.ParseError, ValueError, LookupError, TypeError) as error:
        return DatasetError(f"{file.name}: its XMP is not valid XML ({error}).")
    return tuple(filter(None, ((element.text or "").strip() for element in elements)))


def _detect_keywords(path: Path) -> bool:
    if not path.is_dir():
        return False
    names = itertools.islice(walk_images(path), _SAMPLE_SIZE)
    return any(_get_keywords(_read_keywords(make_image_file(name, path / name))) for name in names)


FORMAT = DatasetFormat("XMP keywords", _detect_keywords, read_xmp_keywords)
