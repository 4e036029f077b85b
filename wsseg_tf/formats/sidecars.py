"""Exports with one annotation file per image, beside it or in a directory of their own."""

import dataclasses
import glob
import itertools
import posixpath
import re
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath, PureWindowsPath

from wsseg_tf.core.errors import UserError
from wsseg_tf.datasets.discovery import walk_images
from wsseg_tf.datasets.records import RawDataset
from wsseg_tf.formats.annotated_dataset import build_dataset, list_export_images, pair_annotations
from wsseg_tf.formats.annotation_files import (
    format_entry_error,
    list_visible_entries,
    match_header,
    translate_field_errors,
)
from wsseg_tf.formats.annotation_paths import (
    find_split_directory,
    is_container_name,
    parse_split_name,
    select_split,
)
from wsseg_tf.formats.image_annotations import AnnotationSet, ImageAnnotation
from wsseg_tf.formats.interface import ReadOptions

# Detection reads the headers of at most this many files in each directory.
_MAX_HEADER_COUNT = 200

SidecarParser = Callable[[Path], ImageAnnotation]


@dataclasses.dataclass(frozen=True)
class SidecarType:
    """A kind of annotation file, with its lowercase `suffix` and a pattern for its `header`."""

    suffix: str
    header: re.Pattern[str]

    def match_file(self, path: Path) -> bool:
        """Returns whether `path` is such a file."""
        return match_header(path, self.suffix, self.header)

    def detect(self, path: Path) -> bool:
        """Returns whether `path` is such a file, or a directory of them.

        Several subdirectories of images are class directories, even if they hold such files.
        """
        entries = list_visible_entries(path)
        if self.match_file(path) or self._match_any_file(entries):
            return True
        subdirectories = [entry for entry in entries if entry.is_dir()]
        other_directories = itertools.filterfalse(_is_layout_directory, subdirectories)
        if len(list(itertools.islice(filter(_has_images, other_directories), 2))) > 1:
            return False
        for directory in subdirectories:
            children = list_visible_entries(directory)
            if self._match_any_file(children):
                return True
            if not _is_layout_directory(directory) or directory / "JPEGImages" in children:
                continue  # It may be a dataset of its own, such as a VOC root.
            for child in filter(_is_layout_directory, children):
                if self._match_any_file(list_visible_entries(child)):
                    return True
        return False

    def read_annotations(self, path: Path, parse: SidecarParser) -> list[ImageAnnotation]:
        """Parses each annotation file.

        Args:
            path: One file, or a directory to search recursively. A file with `suffix` but another
                header is parsed only if it is named like an image.
            parse: Returns a file's annotation, whose `paths` has the image that it states, if any.

        Returns:
            One annotation per file. That of an invalid file has an `error`.
        """
        if not path.is_dir():
            return [_read_sidecar(path, [path.name], parse)]
        image_names = list(walk_images(path))
        image_stems = {PurePosixPath(name).stem for name in image_names}
        image_directories = {name.split("/")[0] for name in image_names}
        annotations = []
        for name in sorted(map(PurePosixPath, _list_files(path, self.suffix))):
            if name.stem in image_stems or self.match_file(path / name):
                names = [str(name)]
                if image_names and len(name.parts) > 1 and name.parts[0] not in image_directories:
                    names.append(posixpath.join(*name.parts[1:]))
                annotations.append(_read_sidecar(path / name, names, parse))
        return annotations

    def _match_any_file(self, paths: Iterable[Path]) -> bool:
        candidates = (path for path in paths if path.suffix.lower() == self.suffix)
        return any(map(self.match_file, itertools.islice(candidates, _MAX_HEADER_COUNT)))


def list_sidecar_splits(path: Path) -> list[str]:
    """Returns the split directories below `path`, or none unless every image is in one."""
    return _collect_splits(walk_images(path)) if path.is_dir() else []


def read_sidecar_dataset(export: AnnotationSet, path: Path, options: ReadOptions) -> RawDataset:
    """Joins annotation files to their images. An image without one has not been annotated yet.

    Args:
        export: The content of the annotation files.
        path: Their directory, or one of them. It has the images, unless `options` name a root.
        options: The split, the image root, and whether tags are needed.

    Returns:
        The images of one split, or all if there are no split directories.

    Raises:
        DatasetError: If there are no images.
        ParameterError: If `options.split` does not select one split.
    """
    root = options.image_root or (path if path.is_dir() else path.parent)
    image_names, notes = list_export_images(root)
    split = select_split(path, _collect_splits(image_names), options.split)
    matched, unmatched = pair_annotations(export.annotations, image_names)
    annotations = {
        name: matched.get(name, ImageAnnotation((name,), is_annotated=False))
        for name in image_names
        if split in (None, find_split_directory(name))
    }
    errors = [
        message
        for annotation, message in unmatched
        if split is None or find_split_directory(annotation.paths[0]) in (None, split)
    ]
    return build_dataset(export, root, annotations, options.needs_tags, errors, notes)


def _read_sidecar(path: Path, names: list[str], parse: SidecarParser) -> ImageAnnotation:
    """The file's own `names` take precedence, since a renamed file still states the old image."""
    try:
        with translate_field_errors(path):
            annotation = parse(path)
    except UserError as error:
        return ImageAnnotation(tuple(names), error=format_entry_error(error, path, names[0]))
    stated_names = [
        posixpath.join(posixpath.dirname(name), PureWindowsPath(stated_path).name)
        for stated_path in annotation.paths
        for name in names
    ]
    return dataclasses.replace(annotation, paths=(*names, *stated_names))


def _list_files(directory: Path, suffix: str) -> list[str]:
    """Unlike `Path.rglob`, `glob` follows symlinks and skips hidden entries."""
    names = glob.iglob("**/*", root_dir=directory, recursive=True)
    paths = (Path(name) for name in names if name.lower().endswith(suffix))
    return [path.as_posix() for path in paths if (directory / path).is_file()]


def _collect_splits(image_names: Iterable[str]) -> list[str]:
    splits = set(map(find_split_directory, image_names))
    return [] if None in splits else sorted(filter(None, splits))


def _is_layout_directory(path: Path) -> bool:
    return is_container_name(path.name) or parse_split_name(path.name) is not None


def _has_images(directory: Path) -> bool:
    try:
        return directory.name != "__MACOSX" and any(walk_images(directory))
    except OSError:
        return False
