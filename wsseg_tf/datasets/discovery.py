"""Lists the images in a directory tree, and the ground-truth masks beside them."""

import collections
import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.limits import IMAGE_LIMIT
from wsseg_tf.datasets.masks import CLASSES_FILE, build_mask_set, find_mask_files, read_classes
from wsseg_tf.datasets.records import ImageFile, MaskSet, RawDataset

MASK_MANIFEST_FILE = ".wsseg-masks.json"
PREPARED_MANIFEST_FILE = "wsseg-dataset.json"
GROUND_TRUTH_DIRECTORY = "true_masks"

_IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .bmp .tif .tiff .webp .gif .avif .heic .heif .hif"
    " .jp2 .j2k .j2c .jpf .jpx .ppm .pgm .pbm .pnm".split()
)
# Images that are counted in a warning: camera RAW, medical, microscopy, geospatial and others.
_UNSUPPORTED_SUFFIXES = tuple(
    ".3fr .arw .cr2 .cr3 .crw .dng .erf .iiq .kdc .mrw .nef .nrw .orf .pef .raf .raw .rw2 .rwl"
    " .sr2 .srf .srw .x3f .dcm .dicom .ima .mha .mhd .nii .nii.gz .nrrd .btf .czi .dm3 .dm4 .lif"
    " .lsm .mrc .mrxs .nd2 .ndpi .oib .scn .svs .vsi .bil .bip .bsq .ecw .fit .fits .img .nitf .ntf"
    " .sid .apng .dds .dib .exr .hdr .jls .jxl .jxr .mpo .pam .pcx .pfm .psb .psd .qoi .ras .sgi"
    " .svg .tga .xcf".split()
)
_EXCLUDED_DIRECTORIES = ("__MACOSX", "@eaDir", GROUND_TRUTH_DIRECTORY)


def make_image_file(name: str, path: Path, tags: Iterable[str] = ()) -> ImageFile:
    """Returns the image `name` with `tags`, which is read from `path` within `IMAGE_LIMIT`."""
    # Beam's workers have another working directory.
    return ImageFile(name, functools.partial(IMAGE_LIMIT.read, path.absolute()), tuple(tags))


def walk_images(root: Path) -> Iterator[str]:
    """Lists images recursively, following symlinks.

    Args:
        root: The directory to search. Hidden entries and mask directories are skipped.

    Yields:
        Each image's path relative to `root`, with forward slashes, in a deterministic order.

    Raises:
        OSError: If a directory cannot be listed.
    """
    return filter(_is_image_name, _walk_files(root))


def scan_images(root: Path) -> tuple[list[str], tuple[str, ...]]:
    """Lists images as `walk_images` does, and counts those in formats that wsseg cannot read.

    Args:
        root: The directory to search.

    Returns:
        The names that `walk_images` yields, and one note on the unsupported files, or none.

    Raises:
        OSError: If a directory cannot be listed.
    """
    image_names = []
    counts: collections.Counter[str] = collections.Counter()
    for name in _walk_files(root):
        if _is_image_name(name):
            image_names.append(name)
        elif name.lower().endswith(_UNSUPPORTED_SUFFIXES):
            counts.update(filter(name.lower().endswith, _UNSUPPORTED_SUFFIXES))
    if not counts:
        return image_names, ()
    summary = ", ".join(f"{count} {suffix}" for suffix, count in counts.most_common())
    note = (
        f"{counts.total()} of the image files are in unsupported formats, and are not used:"
        f" {summary}. Convert them to PNG, TIFF or JPEG."
    )
    return image_names, (note,)


def read_images(path: Path) -> RawDataset:
    """Reads untagged images as a dataset.

    Args:
        path: One image, or a directory for `walk_images`.

    Returns:
        A dataset of at least one image, with the note of `scan_images`.

    Raises:
        DatasetError: If `path` does not exist or holds no image.
    """
    if path.is_file():
        return RawDataset((make_image_file(path.name, path),))
    if not path.is_dir():
        raise DatasetError(f"{path} does not exist.")
    names, notes = scan_images(path)
    if not names:
        raise DatasetError(" ".join([f"There are no images in {path}.", *notes]))
    return RawDataset(tuple(make_image_file(name, path / name) for name in names), notes=notes)


def find_ground_truth(root: Path, images: Iterable[ImageFile]) -> MaskSet | None:
    """Finds the masks in a dataset's `GROUND_TRUTH_DIRECTORY`.

    Args:
        root: The dataset's directory.
        images: The images whose masks to find.

    Returns:
        The masks that exist, or None if there is no such directory.

    Raises:
        DatasetError: If its class list is missing or invalid, or two images would share a mask.
    """
    directory = root / GROUND_TRUTH_DIRECTORY
    if not directory.is_dir():
        return None
    paths = find_mask_files([directory], [image.name for image in images])
    return build_mask_set(read_classes(directory / CLASSES_FILE), paths)


def format_unused_note(count: int, reason: str) -> tuple[str, ...]:
    """Returns one note that `count` images are unused for `reason`, or none if `count` is 0."""
    if not count:
        return ()
    return (f"{count} of the images {reason}, and are not used.",)


def _walk_files(root: Path) -> Iterator[str]:
    visited: set[Path] = set()
    for parent, subdirectories, file_names in os.walk(root, onerror=_raise_error, followlinks=True):
        directory = Path(parent)
        if MASK_MANIFEST_FILE in file_names or directory.resolve() in visited:
            subdirectories.clear()
            continue
        visited.add(directory.resolve())
        subdirectories[:] = sorted(filter(is_searched_directory, subdirectories))
        prefix = PurePosixPath(*directory.relative_to(root).parts)
        for file_name in sorted(file_names):
            if not file_name.startswith("."):
                yield str(prefix / file_name)


def is_searched_directory(name: str) -> bool:
    """Returns False for hidden, system and ground-truth directories."""
    return not name.startswith(".") and name not in _EXCLUDED_DIRECTORIES


def _is_image_name(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in _IMAGE_SUFFIXES


def _raise_error(error: OSError) -> None:
    raise error
