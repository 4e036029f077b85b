"""The warnings that the tags alone determine, and that can therefore precede training."""

import collections
import itertools
import re
import unicodedata
from collections.abc import Mapping, Sequence, Set

from wsseg_tf.datasets.classes import normalize_name

_MIN_IMAGE_COUNT = 15
# Shorter words often differ in one letter, as `boat` and `goat` do.
_MIN_TYPO_LENGTH = 5
# A misspelling is at least this many times rarer than the correct spelling.
_MIN_TYPO_RATIO = 3


def collect_class_warnings(
    classes: Sequence[str], tags_per_image: Sequence[Sequence[int]]
) -> dict[int, list[str]]:
    """Finds the classes that their tags cannot localize.

    Args:
        classes: The class names, starting with the background.
        tags_per_image: Each image's distinct tags, as indices into `classes`.

    Returns:
        For each tag that occurs, in ascending order, one sentence per cause. The list is empty if
        the class has enough images, with and without each other class.
    """
    image_counts = collections.Counter(itertools.chain.from_iterable(tags_per_image))
    shared_tags: dict[int, set[int]] = {}
    for tags in tags_per_image:
        for tag in tags:
            shared_tags.setdefault(tag, set(tags) - {tag}).intersection_update(tags)

    warnings_by_tag = {}
    for tag, image_count in sorted(image_counts.items()):
        warnings = []
        if image_count < _MIN_IMAGE_COUNT:
            warnings.append(f"It is tagged on only {image_count} of the images.")
        elif shared_tags[tag]:
            names = " and ".join(classes[other] for other in sorted(shared_tags[tag]))
            warnings.append(f"It always co-occurs with {names}.")
        if image_count == len(tags_per_image):
            warnings.append("It is tagged on every image, so its masks cover any salient region.")
        warnings_by_tag[tag] = warnings
    return warnings_by_tag


def collect_spelling_notes(image_counts: Mapping[str, int]) -> tuple[str, ...]:
    """Finds classes that are probably one class in two spellings, or several in one tag.

    Args:
        image_counts: The number of images of each class, by name.

    Returns:
        At most one note of each kind.
    """
    pairs = []
    for (first, first_count), (second, second_count) in itertools.combinations(
        image_counts.items(), 2
    ):
        rare_count, common_count = sorted([first_count, second_count])
        may_be_typo = rare_count == 1 or _MIN_TYPO_RATIO * rare_count <= common_count
        if _are_variants(first, second) or (may_be_typo and _differ_by_typo(first, second)):
            pairs.append(f"'{first}' ({first_count}) and '{second}' ({second_count})")
    notes = []
    if pairs:
        notes.append(
            f"These tags are spelled almost alike, and are separate classes: {'; '.join(pairs)}."
            " Correct the tags if they mean one class."
        )
    names = set(map(normalize_name, image_counts))
    if compounds := [f"'{name}'" for name in image_counts if _is_compound(name, names)]:
        notes.append(
            f"These tags join the names of other classes, but are classes of their own:"
            f" {', '.join(compounds)}. If they are lists, separate their tags like the others."
        )
    return tuple(notes)


def _is_compound(name: str, class_names: Set[str]) -> bool:
    parts = [part.strip() for part in re.split(r"[/+&]| and ", normalize_name(name))]
    return len(parts) > 1 and all(part in class_names for part in parts)


def _are_variants(first: str, second: str) -> bool:
    """Returns whether two names differ only in accents, word separators or a plural ending."""
    shorter, longer = sorted([_strip_formatting(first), _strip_formatting(second)], key=len)
    plurals = (f"{shorter}s", f"{shorter}es", f"{shorter.removesuffix('y')}ies")
    return longer == shorter or longer in plurals


def _strip_formatting(name: str) -> str:
    decomposed = unicodedata.normalize("NFKD", normalize_name(name))
    return re.sub(r"[\u0300-\u036f]|(?<!\d)[\s_.-]|[\s_.-](?!\d)", "", decomposed)


def _differ_by_typo(first: str, second: str) -> bool:
    """Returns whether one word has a swapped, doubled, added or replaced letter."""
    first_words = re.split(r"[\s_-]+", normalize_name(first))
    second_words = re.split(r"[\s_-]+", normalize_name(second))
    if len(first_words) != len(second_words):
        return False
    pairs = [pair for pair in zip(first_words, second_words, strict=True) if pair[0] != pair[1]]
    if len(pairs) != 1 or not "".join(pairs[0]).isalpha():
        return False
    shorter, longer = sorted(pairs[0], key=len)
    index = next((i for i, letter in enumerate(shorter) if letter != longer[i]), len(shorter))
    is_swap = shorter == longer[:index] + longer[index : index + 2][::-1] + longer[index + 2 :]
    is_insertion = shorter == longer[:index] + longer[index + 1 :]
    is_repeated_letter = is_insertion and index > 0 and longer[index] == longer[index - 1]
    is_replacement = len(shorter) == len(longer) and shorter[index + 1 :] == longer[index + 1 :]
    if is_swap or is_repeated_letter:
        return len(shorter) > 2
    return (is_insertion or is_replacement) and len(longer) >= _MIN_TYPO_LENGTH
