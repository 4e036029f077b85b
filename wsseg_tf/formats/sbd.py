"""The Semantic Boundaries Dataset as it is published: `img`, `cls`, and image lists beside them."""

from pathlib import Path

from wsseg_tf.core.errors import UserError
from wsseg_tf.datasets.discovery import make_image_file
from wsseg_tf.datasets.image_finder import ImageFinder
from wsseg_tf.datasets.labels import find_present_labels
from wsseg_tf.datasets.masks import build_mask_set, find_mask_files, read_mask
from wsseg_tf.datasets.records import RawDataset
from wsseg_tf.formats.interface import DatasetFormat, ReadOptions
from wsseg_tf.formats.voc import VOC_CLASSES
from wsseg_tf.formats.voc_lists import read_image_ids, select_image_list


def is_sbd_root(path: Path) -> bool:
    """Returns whether `path` has `img`, and `.mat` files in `cls`."""
    return (path / "img").is_dir() and any(path.glob("cls/*.mat"))


def list_sbd_splits(root: Path) -> list[str]:
    """Returns the names of the image lists."""
    return sorted(_find_image_lists(root))


def read_sbd(root: Path, split: str | None, needs_tags: bool) -> RawDataset:
    """Reads one split. SBD has no tags, so an image's tags are the classes in its mask.

    Args:
        root: A directory that `is_sbd_root` accepts.
        split: The name of an image list. None selects the only list, or all images without one.
        needs_tags: If False, the images are untagged and no mask is read.

    Returns:
        The images, with their ground-truth masks.

    Raises:
        ParameterError: If `split` does not select one list.
        DatasetError: If the image list is empty.
    """
    finder = ImageFinder(root / "img")
    image_list = select_image_list(root, _find_image_lists(root), split)
    images = {}
    errors = []
    for image_id in read_image_ids(image_list) if image_list else finder.image_names:
        try:
            name, path = finder.find_image(image_id)
            tags = _read_tags(root / "cls" / Path(name).with_suffix(".mat")) if needs_tags else []
            images[name] = make_image_file(name, path, tags)
        except UserError as error:
            errors.append(str(error))
    ground_truth = build_mask_set(VOC_CLASSES, find_mask_files([root / "cls"], list(images)))
    return RawDataset(tuple(images.values()), ground_truth, tuple(errors))


def _read_dataset(root: Path, options: ReadOptions) -> RawDataset:
    return read_sbd(root, options.split, options.needs_tags)


FORMAT = DatasetFormat("an SBD root", is_sbd_root, _read_dataset, list_sbd_splits)


def _find_image_lists(root: Path) -> dict[str, Path]:
    return {path.stem: path for path in root.glob("[!.]*.txt")}


def _read_tags(mask_path: Path) -> list[str]:
    labels = find_present_labels(read_mask(mask_path, len(VOC_CLASSES)))
    return [VOC_CLASSES[label] for label in labels if label != 0]
