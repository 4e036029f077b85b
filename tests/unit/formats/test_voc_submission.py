import tarfile

import numpy as np
import pytest

from tests.support.files import write_file
from tests.support.images import decode_labels
from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.masks import encode_mask
from wsseg_tf.formats.voc_submission import SUBMISSION_FILE, Submission


def test_submission_remaps_labels_to_voc_indices(tmp_path):
    mask_path = write_file(tmp_path / "a.png", encode_mask(np.uint8([[0, 1, 2]])))
    submission = Submission(["background", "Dog", "cat"], ["day/a.jpg"])
    submission.write(tmp_path / SUBMISSION_FILE, {"day/a.jpg": mask_path})
    with tarfile.open(tmp_path / SUBMISSION_FILE) as archive:
        member = archive.extractfile("results/VOC2012/Segmentation/comp6_test_cls/a.png")
        assert decode_labels(member.read()).tolist() == [[0, 12, 8]]


@pytest.mark.parametrize(
    ("class_name", "image_names", "message"),
    [("owl", ["a.jpg"], "these classes: owl"), ("cat", ["a.jpg", "day/a.png"], "some share one")],
)
def test_submission_rejects_what_the_server_cannot_score(class_name, image_names, message):
    with pytest.raises(DatasetError, match=message):
        Submission(["background", class_name], image_names)
