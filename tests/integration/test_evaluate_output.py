import json

import numpy as np
import pytest

from tests.support.files import write_file
from tests.support.images import encode_image, make_noise_image


def test_evaluate_prints_iou_and_boundary_iou(run_command, tmp_path):
    """The masks are 4 x 4 squares, one pixel apart."""
    write_file(tmp_path / "data" / "cat" / "a.png", encode_image(make_noise_image(0, 10, 10)))
    for directory, left in (("data/true_masks", 3), ("masks", 4)):
        labels = np.zeros((10, 10), np.uint8)
        labels[3:7, left : left + 4] = 1
        write_file(tmp_path / directory / "cat" / "a.png", encode_image(labels))
        write_file(tmp_path / directory / "classes.txt", "background\ncat\n")
    flags = {"data": tmp_path / "data", "masks": tmp_path / "masks"}
    text = run_command("evaluate", **flags).out
    assert "cat 60.00 33.33 Boundary IoU: 51.52" in " ".join(text.split())
    result = json.loads(run_command("evaluate", "--json", **flags).out)
    assert result["boundary_iou"] == pytest.approx(51.515, abs=1e-3)
