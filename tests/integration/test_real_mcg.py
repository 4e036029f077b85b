"""The MCG reader, on a file that MCG's own code wrote."""

import numpy as np
import scipy.io

from wsseg_tf.ops.mcg import read_mcg


def test_proposal_boxes_match_stored_boxes(real_data_directory):
    path = real_data_directory / "formats" / "mcg" / "2010_002211.mat"
    stored_boxes = scipy.io.loadmat(path, simplify_cells=True)["candidates"]["bboxes"][:50]
    proposals = read_mcg(path.read_bytes(), path.name, 50, (500, 375))
    boxes = proposals.compute_boxes() * (500, 375, 500, 375)
    # MATLAB's boxes are inclusive, and count from 1.
    np.testing.assert_allclose(boxes, stored_boxes - np.array([1, 1, 0, 0]), atol=1e-2)
