from types import SimpleNamespace

from wsseg_tf.cli.results import format_box_scores, format_mask_scores, format_run


def test_format_mask_scores():
    scores = SimpleNamespace(
        notes=["A note."],
        iou={"background": 90, "cat": 70.256},
        boundary_iou_by_class={"cat": 40},
        boundary_iou=40,
        miou=80.128,
        photos=3,
        absent_class_percent=12.5,
    )
    assert list(format_mask_scores(scores)) == [
        "A note.",
        "                 IoU  Boundary",
        "background     90.00         -",
        "cat            70.26     40.00",
        "Pixels of classes absent from the ground truth: 12.5%",
        "Boundary IoU: 40.00",
        "mIoU on 3 images: 80.13",
    ]


def test_format_box_scores():
    scores = SimpleNamespace(ap={"cat": 50}, map=50, photos=2)
    assert list(format_box_scores(scores)) == [
        "           AP",
        "cat     50.00",
        "Box mAP on 2 images: 50.00",
    ]


def test_format_run():
    run = SimpleNamespace(
        unreliable={"cat": ["One.", "Two."]}, scores=None, path="a", masks="b", report="c"
    )
    assert list(format_run(run)) == [
        "'cat' is unreliable. One. Two.",
        "Model:  a",
        "Masks:  b",
        "Report: c",
    ]
