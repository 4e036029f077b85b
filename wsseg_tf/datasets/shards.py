"""Validated images and their masks, partitioned into content-addressed shards."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.fingerprints import compute_digest, compute_fingerprint
from wsseg_tf.core.parallel import parallel_map
from wsseg_tf.datasets.masks import encode_mask
from wsseg_tf.datasets.records import ImageFile, MaskSet

# One digest in this many ends a shard, so this is about the mean shard size.
_BOUNDARY_MODULUS = 64
_MAX_SHARD_SIZE = 128


class ImageRecord(NamedTuple):
    """An image's name, its encoded file, and its tags as ascending class indices from 1."""

    name: str
    image: bytes
    tags: list[int]


class MaskRecord(NamedTuple):
    """An image's name, and its mask as a palette PNG. `mask` is empty if it has none."""

    name: str
    mask: bytes


@dataclasses.dataclass(frozen=True)
class ValidatedImage:
    """An image that is known to decode.

    Attributes:
        file: Where it is read from.
        digest: The hash of the file when it was validated.
        size: Height and width, after EXIF orientation.
        tags: Ascending class indices from 1.
        has_unused_bands: See `ImageSummary`.
    """

    file: ImageFile
    digest: str
    size: tuple[int, int]
    tags: list[int] = dataclasses.field(default_factory=list)
    has_unused_bands: bool = False

    @property
    def name(self) -> str:
        """The image's relative path, with forward slashes."""
        return self.file.name

    def read(self) -> bytes:
        """Returns the encoded file.

        Raises:
            DatasetError: If it no longer has the hash `digest`.
        """
        content = self.file.read()
        if compute_digest(content) != self.digest:
            raise DatasetError(
                f"{self.name} changed while wsseg ran.", hint="Run the command again."
            )
        return content


@dataclasses.dataclass(frozen=True)
class ImageShards:
    """Images as the source of a stage, which reads them as `ImageRecord`s.

    Attributes:
        shards: The images of each shard.
    """

    shards: tuple[tuple[ValidatedImage, ...], ...]

    @classmethod
    def partition(cls, images: Iterable[ValidatedImage]) -> Self:
        """Partitions images by content-defined chunking.

        Sorting by digest shuffles the images, and the digests also decide the shard boundaries. So
        adding, removing or renaming an image leaves nearly all shards unchanged.

        Args:
            images: The images, in any order.

        Returns:
            Shards of 1 to 128 images.
        """
        shards: list[list[ValidatedImage]] = [[]]
        for image in sorted(images, key=lambda image: (image.digest, image.name)):
            shards[-1].append(image)
            is_boundary = int(image.digest, 16) % _BOUNDARY_MODULUS == 0
            if is_boundary or len(shards[-1]) == _MAX_SHARD_SIZE:
                shards.append([])
        return cls(tuple(tuple(shard) for shard in shards if shard))

    @property
    def images(self) -> list[ValidatedImage]:
        """The images of all shards, in order."""
        return [image for shard in self.shards for image in shard]

    @property
    def fingerprints(self) -> tuple[str, ...]:
        """For each shard, a hash of its images' contents, names and tags."""
        return tuple(map(_compute_shard_fingerprint, self.shards))

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of images in each shard."""
        return tuple(map(len, self.shards))

    def select_shard(self, index: int) -> "ImageShards":
        """Returns a source that has only the shard `index`."""
        return ImageShards((self.shards[index],))

    def read(self, indices: Iterable[int]) -> Iterator[ImageRecord]:
        """Yields one record per image of the shards `indices`.

        Raises:
            DatasetError: If an image has changed since it was validated.
        """
        for index in indices:
            for image in self.shards[index]:
                yield ImageRecord(image.name, image.read(), image.tags)


@dataclasses.dataclass(frozen=True)
class MaskShards:
    """Masks as the source of a stage, which reads them as `MaskRecord`s.

    Attributes:
        images: They determine the shards and the order. There is one record per image.
        masks: The masks of some or all of them.
    """

    images: ImageShards
    masks: MaskSet

    @functools.cached_property
    def fingerprints(self) -> tuple[str, ...]:
        """For each shard, a hash of its names and masks. The first access reads every mask."""
        fingerprints = []
        for shard in self.images.shards:
            names = [image.name for image in shard]
            digests = [compute_digest(png) for png in parallel_map(self._encode_mask, names)]
            fingerprints.append(compute_fingerprint(names, digests))
        return tuple(fingerprints)

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of records in each shard."""
        return self.images.sizes

    def select_shard(self, index: int) -> "MaskShards":
        """Returns a source that has only the shard `index`."""
        return MaskShards(self.images.select_shard(index), self.masks)

    def read(self, indices: Iterable[int]) -> Iterator[MaskRecord]:
        """Yields one record per image of the shards `indices`.

        Raises:
            DatasetError: If a mask cannot be decoded.
        """
        for index in indices:
            for image in self.images.shards[index]:
                yield MaskRecord(image.name, self._encode_mask(image.name))

    def _encode_mask(self, name: str) -> bytes:
        if name not in self.masks.masks:
            return b""
        return encode_mask(self.masks.masks[name]())


def _compute_shard_fingerprint(shard: Iterable[ValidatedImage]) -> str:
    return compute_fingerprint([(image.digest, image.name, image.tags) for image in shard])
