"""Sources: sharded sequences with one item per image, which are the inputs of a stage."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, Protocol, TypeVar, TypeVarTuple

from wsseg_tf.core.fingerprints import compute_fingerprint

_Item_co = TypeVar("_Item_co", covariant=True)
_Item = TypeVar("_Item")
_Other = TypeVar("_Other")
_Items = TypeVarTuple("_Items")


class Source(Protocol[_Item_co]):
    """Items in shards. Sources that are read together have the same shards in the same order."""

    @property
    def fingerprints(self) -> Sequence[str]:
        """A hash of the content of each shard."""

    @property
    def sizes(self) -> Sequence[int]:
        """The number of items in each shard."""

    def read(self, indices: Iterable[int]) -> Iterator[_Item_co]:
        """Yields the items of the shards at `indices`."""

    def select_shard(self, index: int) -> "Source[_Item_co]":
        """Returns a source of that shard alone, small enough to send to another machine."""


@dataclasses.dataclass(frozen=True)
class ZippedSource(Generic[*_Items]):
    """A source whose items are tuples, with one entry from each of `sources`."""

    sources: tuple[Source[Any], ...]

    @property
    def fingerprints(self) -> Sequence[str]:
        shards = zip(*(source.fingerprints for source in self.sources), strict=True)
        return [compute_fingerprint(*fingerprints) for fingerprints in shards]

    @property
    def sizes(self) -> Sequence[int]:
        return self.sources[0].sizes

    def read(self, indices: Iterable[int]) -> Iterator[tuple[*_Items]]:
        indices = list(indices)
        items: Iterator[Any] = zip(*(source.read(indices) for source in self.sources), strict=True)
        return items

    def select_shard(self, index: int) -> "ZippedSource[*_Items]":
        return ZippedSource(tuple(source.select_shard(index) for source in self.sources))


def zip_sources(first: Source[_Item], second: Source[_Other]) -> ZippedSource[_Item, _Other]:
    """Returns a source of pairs."""
    return ZippedSource((first, second))


@dataclasses.dataclass(frozen=True)
class AbsentSource:
    """A source of None, in place of an optional input. `sizes` are those of the other inputs."""

    sizes: Sequence[int]

    @property
    def fingerprints(self) -> Sequence[str]:
        return [""] * len(self.sizes)

    def read(self, indices: Iterable[int]) -> Iterator[None]:
        return itertools.repeat(None, sum(self.sizes[index] for index in indices))

    def select_shard(self, index: int) -> "AbsentSource":
        return AbsentSource([self.sizes[index]])


def read_all(source: Source[_Item]) -> Iterator[_Item]:
    """Yields the items of every shard of `source`."""
    return source.read(range(len(source.sizes)))
