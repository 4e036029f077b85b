"""Decides whether the spaces and commas in a column separate tags, or belong to their names."""

import collections
import dataclasses
import enum
import itertools
import re
from collections.abc import Iterable, Sequence, Set

from wsseg_tf.core.errors import ParameterError, suggest_match
from wsseg_tf.datasets.classes import normalize_name
from wsseg_tf.formats.errors import AmbiguousDatasetError

# With the commas and the semicolon of CJK keyboards. A comma in parentheses separates nothing.
_SEPARATOR_PATTERNS = {
    "comma": r"[,\uff0c\u3001](?![^()]{0,100}\))",
    "semicolon": r"[;\uff1b]",
    "bar": r"\|",
    "space": r"\s",
    "none": r"(?!)",
}
_PUNCTUATION_NAMES = ("comma", "semicolon", "bar")
_LINE_BREAK = r"[\r\n]"


class TagsPerCell(enum.Enum):
    """What a table's layout says about the number of tags in a cell."""

    SEVERAL = enum.auto()  # The header is plural or unknown.
    PROBABLY_ONE = enum.auto()  # The header is singular.
    ONE = enum.auto()  # The table has another way to give an image several tags.


@dataclasses.dataclass(frozen=True)
class TagCells:
    """The evidence on which a separator is inferred.

    Attributes:
        location: The table and the column, for error messages.
        plain: The cells without list syntax.
        lists: The tags of each cell with list syntax, and of each row with tags in several cells.
        tags_per_cell: What the layout suggests.
    """

    location: str
    plain: Sequence[str]
    lists: Sequence[Sequence[str]]
    tags_per_cell: TagsPerCell


def build_separator_pattern(separator: str) -> str:
    """Returns a regular expression for one character, or for names such as "space,semicolon".

    Raises:
        ParameterError: If a name is unknown.
    """
    if len(separator) == 1:
        return r"\s" if separator == " " else re.escape(separator)
    names = [name.strip() for name in separator.split(",")]
    for name in names:
        if name not in _SEPARATOR_PATTERNS:
            suggestion = suggest_match(name, _SEPARATOR_PATTERNS)
            raise ParameterError(f"Unknown tag separator '{name}'. {suggestion}")
    return "|".join([_LINE_BREAK, *(_SEPARATOR_PATTERNS[name] for name in names)])


def infer_separator_pattern(cells: TagCells) -> str:
    """Returns a regular expression that separates the tags in `cells.plain`.

    Raises:
        AmbiguousDatasetError: If a space or a comma may or may not be part of a tag.
    """
    counts = collections.Counter(cells.plain)
    text = "\n".join(counts)
    names = [name for name in _PUNCTUATION_NAMES if re.search(_SEPARATOR_PATTERNS[name], text)]
    if "comma" in names:
        _check_commas(cells, [name for name in names if name != "comma"])
    pattern = build_separator_pattern(",".join(names or ["none"]))
    phrases: collections.Counter[str] = collections.Counter()
    lists = [list(map(normalize_name, tags)) for tags in cells.lists]
    for cell, count in counts.items():
        if re.search(pattern, cell):
            lists += [_split_cell(cell, pattern)] * count
        else:
            phrases[normalize_name(cell)] += count

    evidence = _WordEvidence(phrases, lists)
    splits_on_spaces = evidence.decide_spaces(cells.tags_per_cell)
    if splits_on_spaces is None:
        raise AmbiguousDatasetError(
            f"In {cells.location}, '{evidence.select_example()}' may be one tag or several.",
            hint=f"Pass `tag_separator={','.join(names or ['comma'])!r}` if it is one, or"
            f" `tag_separator={','.join(['space', *names])!r}` if spaces separate tags.",
        )
    return rf"{pattern}|\s" if splits_on_spaces else pattern


def _split_cell(cell: str, pattern: str) -> list[str]:
    return [tag for tag in map(normalize_name, re.split(pattern, cell)) if tag]


def _check_commas(cells: TagCells, other_names: Sequence[str]) -> None:
    """A name such as "Pepper, bell" differs from a list in that its parts occur nowhere else."""
    if cells.tags_per_cell is TagsPerCell.SEVERAL and not other_names:
        return
    comma = _SEPARATOR_PATTERNS["comma"]
    other_pattern = build_separator_pattern(",".join(other_names or ["none"]))
    items = {item for cell in set(cells.plain) for item in _split_cell(cell, other_pattern)}
    known_tags = items.union(*(map(normalize_name, tags) for tags in cells.lists))
    # Without a space after it, a comma is not English punctuation.
    compounds = sorted(item for item in items if re.search(rf"{comma} \D", item))
    parts = {part for item in compounds for part in _split_cell(item, comma)}
    if 2 * len(parts & known_tags) < len(parts):
        raise AmbiguousDatasetError(
            f"In {cells.location}, '{compounds[0]}' may be one tag or several.",
            hint=f"Pass `tag_separator={','.join(other_names or ['none'])!r}` if it is one, or"
            f" `tag_separator={','.join(['comma', *other_names])!r}` if commas separate tags.",
        )


class _WordEvidence:
    """How the words of the cells without punctuation occur in the rest of a column."""

    def __init__(self, phrases: collections.Counter[str], lists: Sequence[Sequence[str]]) -> None:
        """`phrases` counts those cells, and `lists` has the tags of each other one."""
        items = [tag for tags in lists for tag in tags]
        self._all_counts = phrases + collections.Counter(items)
        self._single_words = {tag for tag in self._all_counts if " " not in tag}
        self._listed_phrases = {tag for tag in items if " " in tag}
        self._phrases = {phrase: phrase.split() for phrase in phrases if " " in phrase}
        self._composed = [phrase for phrase in self._phrases if self._is_composed(phrase)]
        self._list_count = len(lists)
        self._phrase_count = sum(phrases[phrase] for phrase in self._phrases)

    def decide_spaces(self, tags_per_cell: TagsPerCell) -> bool | None:
        """Returns whether spaces separate tags, or None if both readings are plausible."""
        if not self._phrases or (tags_per_cell is TagsPerCell.ONE and not self._composed):
            return False
        if self._list_count:
            return self._decide_beside_lists()
        if all(word.isdigit() for words in self._phrases.values() for word in words):
            return True
        if tags_per_cell is TagsPerCell.SEVERAL or self._is_mostly_composed():
            return None if self._find_unsupported_phrase() else True
        words = set(itertools.chain.from_iterable(self._phrases.values()))
        return None if words & (self._single_words | self._find_unordered_words()) else False

    def select_example(self) -> str:
        """Returns a cell that shows why `decide_spaces` gave None."""
        return self._find_unsupported_phrase() or next(iter(self._composed or self._phrases))

    def _decide_beside_lists(self) -> bool | None:
        """A few cells with punctuation must not turn each list of words into a class."""
        is_supported = not self._find_unsupported_phrase()
        is_majority = self._phrase_count > self._list_count
        if is_supported and is_majority and self._is_mostly_composed():
            return None if self._listed_phrases else True
        if any(phrase not in self._listed_phrases for phrase in self._composed):
            return None
        return None if is_supported and (is_majority or not self._listed_phrases) else False

    def _is_composed(self, phrase: str) -> bool:
        return self._single_words.issuperset(phrase.split())

    def _is_mostly_composed(self) -> bool:
        return 2 * len(self._composed) > len(self._phrases)

    def _find_unordered_words(self) -> set[str]:
        """Returns the words that start one cell and end another, as those of a name seldom do."""
        first_words = {words[0] for words in self._phrases.values()}
        return first_words & {words[-1] for words in self._phrases.values()}

    def _find_unsupported_phrase(self) -> str | None:
        """Returns words that are probably one tag, as nothing shows that they are several."""
        if any("_" in phrase for phrase in self._phrases):
            return None  # Underscores, as in `bare_soil grass`, imply that names have no spaces.
        word_counts: collections.Counter[str] = collections.Counter()
        bigram_counts: collections.Counter[tuple[str, str]] = collections.Counter()
        for phrase, count in self._all_counts.items():
            for word in phrase.split():
                word_counts[word] += count
            for bigram in itertools.pairwise(phrase.split()):
                bigram_counts[bigram] += count
        for (first, second), count in bigram_counts.items():
            if count == word_counts[first] == word_counts[second]:
                return f"{first} {second}"

        tags = self._single_words | self._find_unordered_words()
        tags = _add_cooccurring_words(tags, self._phrases.values())
        return next(
            (phrase for phrase, words in self._phrases.items() if words[0] not in tags), None
        )


def _add_cooccurring_words(words: Set[str], cells: Iterable[Sequence[str]]) -> set[str]:
    """Returns `words`, and all that are connected to one of them through shared cells."""
    neighbors = collections.defaultdict(set)
    for cell in cells:
        for first, second in itertools.pairwise(cell):
            neighbors[first].add(second)
            neighbors[second].add(first)
    connected = set(words)
    pending = list(words)
    while pending:
        new_words = neighbors[pending.pop()] - connected
        connected |= new_words
        pending += new_words
    return connected
