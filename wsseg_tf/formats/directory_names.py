"""Directory names that describe a dataset's structure, and are not classes."""

import re
from collections.abc import Collection

from wsseg_tf.datasets.classes import normalize_name

# Each pattern matches a name without spaces and punctuation.
_IMAGE_DIRECTORY = re.compile(r"(jpeg|png|jpg|raw|all)?(images?|imgs?)\d*")
_GENERIC_DIRECTORY = re.compile(r"photos|pictures|pics|data|dataset")
_MASK_DIRECTORY = re.compile(
    r"mask|.*masks\d*|.*groundtruths?|(.*(train|val|test))?(gt|mask|labels?)(fine|coarse)?"
    r"|annotations?|annots?|seg|segmentations?(class|object|map).*|segmentations?|trimaps?"
    r"|(mask|label|gt)(images?|maps?)"
)
_NEGATED_MASK_DIRECTORY = re.compile(r"(no|non|not|without|un)mask(s|ed)?")
_SPLIT_DIRECTORY = re.compile(
    r"(\d+|seg|images?)?(?:(?P<train>train(ing)?)|(?P<val>val|valid|validation|dev)"
    r"|(?P<test>test(ing)?|eval(uation)?|holdout|pred))(set|data|split|images?|imgs?|dir)?\d*"
)


def is_image_directory(name: str) -> bool:
    """Returns whether `name` is never a class, like `images` or `JPEGImages`."""
    return _IMAGE_DIRECTORY.fullmatch(_simplify_name(name)) is not None


def is_generic_directory(name: str) -> bool:
    """Returns whether `name` is not a class unless it has siblings, like `photos`."""
    return _GENERIC_DIRECTORY.fullmatch(_simplify_name(name)) is not None


def is_mask_directory(name: str, sibling_names: Collection[str] = ()) -> bool:
    """Returns whether the directory `name` holds masks.

    `mask` beside `no_mask` is a class, and so is `face_mask` unless it is beside `face`.
    """
    simple_name = _simplify_name(name)
    if not _MASK_DIRECTORY.fullmatch(simple_name) and not simple_name.endswith(("mask", "gt")):
        return False
    siblings = set(map(_simplify_name, sibling_names))
    if "mask" in simple_name and any(map(_NEGATED_MASK_DIRECTORY.fullmatch, siblings)):
        return False
    has_counterpart = re.sub(r"(mask|gt)$", "", simple_name) in siblings
    return has_counterpart or _MASK_DIRECTORY.fullmatch(simple_name) is not None


def parse_split_directory(name: str) -> str | None:
    """Returns "train", "val" or "test" if `name` is a spelling of it, such as `1.Training`."""
    match = _SPLIT_DIRECTORY.fullmatch(_simplify_name(name))
    if match is None:
        return None
    return next(split for split, text in match.groupdict().items() if text)


def _simplify_name(name: str) -> str:
    return re.sub(r"[\W_]", "", normalize_name(name))
