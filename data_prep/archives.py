"""The official archives."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Archive:
    """A downloadable tar file.

    Attributes:
        name: Its file name.
        base_url: The URL of the directory that holds it.
        md5: Its checksum, or None if none is published.
    """

    name: str
    base_url: str
    md5: str | None = None


# Both checksums are those in torchvision.
VOC = Archive(
    "VOCtrainval_11-May-2012.tar",
    "https://thor.robots.ox.ac.uk/pascal/VOC/voc2012",
    "6cd6e144f989b92b3379bac3b3de84fd",
)
SBD = Archive(
    "benchmark.tgz",
    "https://www2.eecs.berkeley.edu/Research/Projects/CS/vision/grouping/semantic_contours",
    "82b4d87ceb2ed10f6038a1cba92111cb",
)
# VOC's Main splits omit some images of its Segmentation splits, such as all those from 2007.
MCG = tuple(
    Archive(
        f"MCG-Pascal-{task}_trainvaltest_2012-proposals.tgz",
        "https://data.vision.ee.ethz.ch/jpont/mcg",
    )
    for task in ("Main", "Segmentation")
)
