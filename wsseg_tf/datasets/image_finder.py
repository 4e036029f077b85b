"""Resolves the image names in tag tables and annotation files, which are often inexact."""

import collections
import functools
import os
import posixpath
import re
import urllib.parse
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.classes import normalize_name
from wsseg_tf.datasets.discovery import scan_images

_URL = re.compile(r"[a-z][a-z0-9+]+://(?P<path>[^?#]*).*", re.IGNORECASE)
_LABEL_STUDIO_LOCAL_FILE = re.compile(r".*/data/local-files/?\?d=(?P<path>.+)")
# Label Studio prefixes the name of an uploaded file with eight random digits.
_LABEL_STUDIO_UPLOAD = re.compile(r".*/data/upload/\d+/(?P<name>(?:[0-9a-f]{8}-)?(?P<original>.+))")
# The first components of an absolute path, such as `/home/me`, may name a user.
_PRIVATE_PART_COUNT = 3

_PathFilter = Callable[[Path], bool]


class _Match(NamedTuple):
    """A file that a query names, and the name that its image gets."""

    name: str
    path: Path


class ImageFinder:
    """An index of the images under one directory.

    Annotation files are untrusted, so no name may resolve outside the directory, whether
    through `..` or as an absolute path. URLs are never fetched. Symlinks in the directory are
    followed, since Hugging Face's cache, DVC and git-annex store every image as one.

    Attributes:
        root: The directory.
        image_names: The relative paths of all images under it, including those behind symlinks.
        notes: The note of `scan_images` on files in unsupported formats.
    """

    def __init__(self, root: Path, annotation_directory: Path | None = None) -> None:
        """Indexes `root`.

        Args:
            root: The directory that all images must be in. It may itself be a symlink.
            annotation_directory: The directory of the file that names the images, if it is not
                `root`. Exact paths and symlinks that lead from there into `root` are resolved too.
        """
        self.root = root
        self.image_names, self.notes = scan_images(root)
        self._absolute_root = Path(os.path.abspath(root))
        self._resolved_root = os.path.realpath(root)
        self._resolve_directory = functools.cache(os.path.realpath)
        self._base_directories = [self._absolute_root]
        if annotation_directory is not None:
            self._base_directories.append(Path(os.path.abspath(annotation_directory)))
        self._images_by_stem: dict[str, list[PurePosixPath]] = collections.defaultdict(list)
        for image in map(PurePosixPath, self.image_names):
            self._images_by_stem[_normalize_stem(image.stem)].append(image)

    def find_image(self, query: str) -> tuple[str, Path]:
        """Finds the image that a name refers to.

        Args:
            query: A path. It may differ in case, Unicode form and kind of slash, may omit the
                extension, leading directories or leading zeros, and may be an absolute path from
                another machine or a URL.

        Returns:
            The image's name and its file. The name of a relative `query` has as many directories
            as `query`, and never contains `..`.

        Raises:
            DatasetError: If no image matches, several do, or the only match is outside `root`. The
                message contains no absolute path.
        """
        if not query.strip():
            raise DatasetError("no image is named.")
        matches = self._find_matches(query, self._is_inside)
        if len(matches) > 1:
            names = sorted(self._derive_name(match.path) for match in matches)
            raise DatasetError(f"{_shorten_path(query)}: could be {' or '.join(names)}.")
        if not matches:
            raise DatasetError(f"{_shorten_path(query)}: {self._explain_failure(query)}")
        return matches[0]

    def has_match(self, query: str) -> bool:
        """Returns whether `query` names a file, even if it is ambiguous or outside `root`."""
        return bool(self._find_matches(query, lambda path: True))

    def _find_matches(self, query: str, is_allowed: _PathFilter) -> list[_Match]:
        for requested in _parse_query(query):
            matches = self._match_exactly(self._absolute_root, requested, is_allowed)
            matches = matches or self._match_inexact(requested, is_allowed)
            for directory in self._base_directories[1:]:
                matches = matches or self._match_exactly(directory, requested, is_allowed)
            if matches:
                return matches
        return []

    def _match_exactly(
        self, directory: Path, requested: PurePosixPath, is_allowed: _PathFilter
    ) -> list[_Match]:
        path = os.path.normpath(os.path.join(directory, requested))
        # Unlike `Path.is_file`, this does not raise on a name that is too long.
        if os.path.isfile(path) and is_allowed(Path(path)):
            return [_Match(self._derive_name(Path(path)), Path(path))]
        return []

    def _match_inexact(self, requested: PurePosixPath, is_allowed: _PathFilter) -> list[_Match]:
        candidates = [
            image
            for stem in {_normalize_stem(requested.name), _normalize_stem(requested.stem)}
            for image in self._images_by_stem.get(stem, [])
        ]
        if not candidates:
            return []
        if _is_absolute(requested):
            images = _find_suffixes(requested, candidates)
            return [_Match(str(i), self.root / i) for i in images if is_allowed(self.root / i)][:1]
        for normalize in (str, normalize_name, _strip_leading_zeros):  # From exact to loose.
            matches: dict[str, _Match] = {}  # A symlink and its target are one match.
            for image in candidates:
                path = self.root / image
                if _ends_with(image, requested, normalize) and is_allowed(path):
                    name = "/".join(image.parts[-len(requested.parts) :])
                    matches.setdefault(self._resolve_file(path), _Match(name, path))
            if matches:
                return list(matches.values())
        # The path may start above the root, as `CheXpert/train/a.jpg` does inside `CheXpert`.
        for index, part in enumerate(requested.parts[:-1]):
            if normalize_name(part) == normalize_name(self._absolute_root.name):
                remainder = PurePosixPath(*requested.parts[index + 1 :])
                exact_matches = self._match_exactly(self._absolute_root, remainder, is_allowed)
                return exact_matches or self._match_inexact(remainder, is_allowed)
        return []

    def _is_inside(self, path: Path) -> bool:
        if os.path.abspath(path).startswith(os.path.join(self._absolute_root, "")):
            return True
        return self._resolve_file(path).startswith(os.path.join(self._resolved_root, ""))

    def _resolve_file(self, path: Path) -> str:
        """Equals `os.path.realpath`, but resolves each directory only once."""
        if os.path.islink(path):
            return os.path.realpath(path)
        directory, name = os.path.split(path)
        return os.path.join(self._resolve_directory(directory), name)

    def _derive_name(self, path: Path) -> str:
        """A name with `..` would place the image's mask outside the output directory."""
        absolute_path = Path(os.path.abspath(path))
        for directory in self._base_directories:
            if absolute_path.is_relative_to(directory):
                return absolute_path.relative_to(directory).as_posix()
        if self._is_inside(path):
            return Path(os.path.realpath(path)).relative_to(self._resolved_root).as_posix()
        return path.name

    def _explain_failure(self, query: str) -> str:
        root_name = f"{self._absolute_root.name}/"
        if self.has_match(query):
            return (
                f"the file is outside {root_name}. If it is yours, pass --image_root (image_root"
                " in Python) with a directory that contains it."
            )
        for match in self._find_matches(_parse_query(query)[0].name, self._is_inside):
            return (
                f"no such image under {root_name}. If it is {self._derive_name(match.path)},"
                " correct the path, or pass --image_root with the directory that corresponds to it."
            )
        return f"no such image under {root_name}."


def _parse_query(query: str) -> list[PurePosixPath]:
    """Returns the paths that `query` may refer to, in order of precedence."""
    paths = [query.replace("\\", "/")]
    if match := _LABEL_STUDIO_LOCAL_FILE.fullmatch(query):
        path = urllib.parse.unquote(match["path"]).replace("\\", "/")
        paths = [path, f"/{path}"]
    elif match := _LABEL_STUDIO_UPLOAD.fullmatch(query):
        paths += [urllib.parse.unquote(match["name"]), urllib.parse.unquote(match["original"])]
    elif match := _URL.fullmatch(query):
        paths = ["/" + urllib.parse.unquote(match["path"]).lstrip("/")]
    return [PurePosixPath(posixpath.normpath(path.replace("\0", "\ufffd"))) for path in paths]


def _is_absolute(path: PurePosixPath) -> bool:
    return bool(PureWindowsPath(str(path)).root)


def _shorten_path(query: str) -> str:
    """Error messages reach the report, and an absolute path names the user and their projects."""
    requested = _parse_query(query)[0]
    if not _is_absolute(requested):
        return query
    public_parts = requested.parts[_PRIVATE_PART_COUNT:]
    return "/".join(["...", *(public_parts[-2:] or [requested.name])])


def _find_suffixes(
    requested: PurePosixPath, images: Sequence[PurePosixPath]
) -> list[PurePosixPath]:
    """Returns those of `images` whose whole relative path ends `requested`, the deepest first."""
    normalized = normalize_name(str(requested))
    matches = [image for image in images if normalized.endswith(normalize_name(f"/{image}"))]
    return sorted(matches, key=lambda image: -len(image.parts))


def _ends_with(
    image: PurePosixPath, requested: PurePosixPath, normalize: Callable[[str], str]
) -> bool:
    """Returns whether `requested` equals the end of `image`, with or without its extension."""
    tail = PurePosixPath(*image.parts[-len(requested.parts) :])
    return normalize(str(requested)) in (normalize(str(tail)), normalize(str(tail.with_suffix(""))))


def _normalize_stem(stem: str) -> str:
    return _strip_leading_zeros(normalize_name(stem))


def _strip_leading_zeros(name: str) -> str:
    """Spreadsheets convert the name 000123 to the number 123."""
    return re.sub(r"^0+(?=\d+$)", "", name)
