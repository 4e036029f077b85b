"""Matches the image paths in an export to actual images, and finds the splits in paths."""

import collections
import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from wsseg_tf.core.errors import ParameterError, suggest_match
from wsseg_tf.datasets.classes import normalize_name
from wsseg_tf.formats.errors import AmbiguousDatasetError

_SPLIT_NAME = re.compile(r"(?:obj_)?(train|val|test)(?:ing|id|idation)?(?:_data|[-_]?\d{4})?")
_CONTAINER_NAME = re.compile(
    r"(jpeg)?images?|imgs?|labels?|annotations?|xmls?|jsons?|obj_(?!train|val|test).*_data"
)
# Label Studio's upload removes these from a file name, after it replaces spaces by underscores.
_UNSAFE_CHARACTER = re.compile(r"[^-\w./]")

_Components = tuple[str, ...]


def parse_split_name(name: str) -> str | None:
    """Returns "train", "val" or "test" if `name` is a spelling of it, and otherwise None."""
    match = _SPLIT_NAME.fullmatch(name.lower())
    return match[1] if match else None


def is_container_name(name: str) -> bool:
    """Returns whether a directory name states only the kind of its files, as `images` does."""
    return _CONTAINER_NAME.fullmatch(name.lower()) is not None


def find_split_directory(name: str) -> str | None:
    """Returns the first directory of the relative path `name` that is named like a split."""
    return next(filter(parse_split_name, name.split("/")[:-1]), None)


def select_split(path: Path, splits: Collection[str], split: str | None) -> str | None:
    """Resolves the user's `split`.

    Args:
        path: The dataset, for error messages.
        splits: Its splits.
        split: One of them, or another spelling of one, such as "valid" for "val". None selects
            the only one.

    Returns:
        One of `splits`, or None if there are none.

    Raises:
        ParameterError: If `split` is unknown.
        AmbiguousDatasetError: If it is None and there are several splits.
    """
    if split is None:
        if len(splits) > 1:
            raise AmbiguousDatasetError(
                f"{path} has several splits: {', '.join(sorted(splits))}.",
                hint="Select one with `split`.",
            )
        return next(iter(splits), None)
    if not splits:
        raise ParameterError(f"{path} has no splits, so none is '{split}'.", hint="Omit `split`.")
    if split in splits:
        return split
    canonical_name = parse_split_name(split)
    synonyms = [name for name in splits if parse_split_name(name) == canonical_name]
    if canonical_name is None or len(synonyms) != 1:
        raise ParameterError(f"{path} has no split '{split}'. {suggest_match(split, splits)}")
    return synonyms[0]


def match_image_paths(
    queries: Sequence[Sequence[str]], image_names: Iterable[str]
) -> tuple[dict[str, int], dict[int, str]]:
    """Assigns at most one annotation to each image.

    A path may differ from an image's name in case, kind of slash and extension. Container and split
    directories are ignored, and of the other directories either side may omit leading ones. Paths
    in different splits never match.

    Args:
        queries: For each annotation, the paths that its image may have, most reliable first.
        image_names: The images' relative paths.

    Returns:
        The index into `queries` by image name, and a message for each other index.
    """
    index = _ImageIndex(image_names)
    errors = {}
    claims = collections.defaultdict(list)
    for query_index, paths in enumerate(queries):
        rank, matches = index.find_matches(paths)
        if len(matches) == 1:
            claims[matches[0]].append((rank, query_index))
        elif matches:
            errors[query_index] = f"{paths[0]}: could be for {' or '.join(matches)}."
        else:
            errors[query_index] = f"{paths[0]}: no such image."
    assignments = {}
    for image_name, image_claims in claims.items():
        (best_rank, best_index), *others = sorted(image_claims)
        if others and others[0][0] == best_rank:
            others = image_claims
        else:
            assignments[image_name] = best_index
        for _, query_index in others:
            errors[query_index] = f"{queries[query_index][0]}: {image_name} has another annotation."
    return assignments, errors


class _ImageIndex:
    """Image names by their file names, with and without the extension."""

    def __init__(self, image_names: Iterable[str]) -> None:
        self._images: dict[str, list[tuple[str, _Components]]] = collections.defaultdict(list)
        for name in image_names:
            components = _split_path(name)
            for key in (components[-1], posixpath.splitext(components[-1])[0]):
                self._images[_sanitize_name(key)].append((name, components))

    def find_matches(self, paths: Sequence[str]) -> tuple[tuple[int, ...], list[str]]:
        """Returns the rank and the image of the first unique match, or else ambiguous images."""
        ambiguous: list[str] = []
        for path_index, path in enumerate(paths):
            ranks = self._rank_images(_split_path(path))
            if ranks:
                best_rank = min(ranks.values())
                matches = sorted(name for name, rank in ranks.items() if rank == best_rank)
                if len(matches) == 1:
                    return (path_index, *best_rank), matches
                ambiguous = ambiguous or matches
        return (), ambiguous

    def _rank_images(self, query: _Components) -> dict[str, tuple[int, ...]]:
        """Returns the rank of each matching image. A lower rank is a closer match."""
        ranks: dict[str, tuple[int, ...]] = {}
        for key_index, key in enumerate((query[-1], posixpath.splitext(query[-1])[0])):
            for name, image in self._images.get(_sanitize_name(key), ()):
                distance = _compute_directory_distance(query[:-1], image[:-1])
                if distance is not None:
                    is_inexact = key not in (image[-1], posixpath.splitext(image[-1])[0])
                    ranks.setdefault(name, (is_inexact, distance[0], key_index, *distance[1:]))
        return ranks


def _compute_directory_distance(query: _Components, image: _Components) -> tuple[int, ...] | None:
    """Returns a sort key for two directory paths, or None if they contradict each other."""
    query_splits, query_names = _classify_directories(query)
    image_splits, image_names = _classify_directories(image)
    if query_splits and image_splits and query_splits.isdisjoint(image_splits):
        return None
    if any(a != b for a, b in zip(reversed(query_names), reversed(image_names), strict=False)):
        return None
    return abs(len(query_names) - len(image_names)), query_splits != image_splits, query != image


def _classify_directories(directories: _Components) -> tuple[set[str], list[str]]:
    """Returns the splits, and the directories that are neither splits nor containers."""
    splits = set()
    names = []
    for name in directories:
        if split := parse_split_name(name):
            splits.add(split)
        elif not is_container_name(name):
            names.append(name)
    return splits, names


def _split_path(path: str) -> _Components:
    *directories, file_name = map(normalize_name, path.replace("\\", "/").split("/"))
    return *(name for name in directories if name not in ("", ".", "..")), file_name


def _sanitize_name(name: str) -> str:
    return _UNSAFE_CHARACTER.sub("", name.replace(" ", "_"))
