"""What a column's header says about its content."""

import functools
import re
import unicodedata

from wsseg_tf.datasets.classes import normalize_name

# Unless a comment says otherwise, a pattern matches a header without spaces and punctuation.

# In order of precedence.
_IMAGE_HEADERS = (
    r"(image|img|photo|picture)?(file|filename|filepath|path)s?|sourcefile|datei(name)?|fichier",
    r"(image|img|photo|picture|bild|foto|imagen)(s|name|url|uri|index)?|archivo",
    r"(image|img|photo|picture|file)id",
    r"name|id",
)
_SINGULAR_TAG_WORD = (
    r"(tag|label|class|category|keyword|klasse|kategorie|classe|categorie|etiquette|clase"
    r"|categoria|etiqueta|etichetta)"
)
_TAG_WORD = rf"({_SINGULAR_TAG_WORD}(s|es|n)?|categories|schlagw(ort|orte|orter)|stichworter)"
_TAG_HEADER = rf"{_TAG_WORD}(names?)?\d*"
# These two match words that are separated by single spaces.
_COMPOUND_TAG_HEADER = (
    rf"(?!(n|num|number|count|has|is|no) )(.+ )?{_TAG_WORD}( ?(names?|ids?|index|idx|list))?"
    r"|choices?"
)
_POSSIBLE_TAG_HEADER = (
    r"(.+ )?(subject|targets?|findings?|diagnos[ie]s|dx|species|breed|objects|defects|diseases)"
    r"|(defect|disease|damage|object|lesion)( (type|name))?"
)
_SINGULAR_HEADER = (
    rf".*({_SINGULAR_TAG_WORD}(name|id)?|choice|finding|diagnosis|species|breed|type|defect"
    r"|disease)\d*"
)
_METADATA_HEADER = (
    r"(note|remark|comment|description|caption|text|prompt|date|time|timestamp|year|source|url"
    r"|license|licence|copyright|credit|author|photographer|creator|owner|annotator|labell?er"
    r"|reviewer|user|username|age|sex|gender|width|height|size|filesize|latitude|longitude|lat|lon"
    r"|md5|sha\d+|hash|checksum|leadtime|bemerkung|kommentar|datum|fotograf)s?"
    r"|(image|img)(width|height|size)|[xy](min|max|[12])|bbox"
)
_SPLIT_OR_STATUS_HEADER = (
    r"(is|in|for|use)(train|training|val|valid|validation|test|testing)(set)?"
    r"|(is)?(val|valid|validation|test|testing|training|holdout)(set)?|trainset|(k|cv)?fold\d*"
    r"|(data|dataset)?split|set|subset|partition"
    r"|(is|needs)?(review|reviewed|checked|verified|validated|approved|done|labell?ed|annotated"
    r"|tagged|exclude|excluded|include|included|ignore|skip|keep|use|duplicate|flagged|usable"
    r"|difficult|truncated|occluded|augmented|synthetic)|iscrowd|is(groupof|depiction|inside)"
)
# This one matches words that are separated by single spaces.
_METADATA_SUFFIX = r".+ (id|uuid|at|by|date|time|url|path)"
_ROW_INDEX_HEADER = r"id|index|unnamed\d+"


def simplify_header(header: str) -> str:
    """Returns `header` in lower case, without accents, spaces and punctuation."""
    return _split_header(header).replace(" ", "")


def match_header(pattern: str, header: str) -> bool:
    """Returns whether `pattern` matches the whole of `simplify_header(header)`."""
    return re.fullmatch(pattern, simplify_header(header)) is not None


def rank_image_header(header: str) -> int:
    """Returns 0 if `header` is not a name for an image column, and more the more specific it is."""
    for index, pattern in enumerate(_IMAGE_HEADERS):
        if match_header(pattern, header):
            return len(_IMAGE_HEADERS) - index
    return 0


def rank_tag_header(header: str) -> int:
    """Returns 3 for a header like `tags`, 2 for `Finding Labels`, 1 for `species`, or else 0."""
    if match_header(_TAG_HEADER, header):
        return 3
    if re.fullmatch(_COMPOUND_TAG_HEADER, _split_header(header)):
        return 2
    return 1 if re.fullmatch(_POSSIBLE_TAG_HEADER, _split_header(header)) else 0


def is_singular_header(header: str) -> bool:
    """Returns whether `header` suggests one tag per cell, as `label` does and `labels` does not."""
    return match_header(_SINGULAR_HEADER, header)


def is_metadata_header(header: str) -> bool:
    """Returns whether text or numbers under `header` are not tags. A boolean may be a class."""
    if rank_tag_header(header):
        return False
    has_suffix = re.fullmatch(_METADATA_SUFFIX, _split_header(header)) is not None
    return has_suffix or match_header(_METADATA_HEADER, header)


def is_split_or_status_header(header: str) -> bool:
    """Returns whether `header` names a split or a review state, and not a class."""
    return match_header(_SPLIT_OR_STATUS_HEADER, header)


def is_row_index_header(header: str) -> bool:
    """Returns whether `header` is one that data frames and databases give to a row number."""
    return match_header(_ROW_INDEX_HEADER, header)


@functools.lru_cache(maxsize=4096)
def _split_header(header: str) -> str:
    """Returns the words of `header`, which may be in camel case, separated by single spaces."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)
    unaccented = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFD", spaced))
    return " ".join(re.split(r"[\W_]+", normalize_name(unaccented))).strip()
