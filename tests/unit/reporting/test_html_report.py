import base64
import html.parser
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.images import encode_image, make_noise_image
from wsseg_tf.config.loading import DEFAULT_RECIPE, load_recipe
from wsseg_tf.datasets.images import decode_image
from wsseg_tf.datasets.records import ImageFile, MaskSet, RawDataset
from wsseg_tf.datasets.validation import validate_dataset
from wsseg_tf.metrics.iou import Scores
from wsseg_tf.reporting.class_diagnostics import compute_diagnostics
from wsseg_tf.reporting.html_report import write_report
from wsseg_tf.reporting.review import MaskStatistics

PSEUDO_MASK = np.ones((8, 12), np.uint8)


class ReportParser(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.element_names = set()
        self.urls = []
        self.words = []
        self.feed(path.read_text("utf-8"))

    @property
    def text(self):
        return " ".join(self.words)

    def handle_starttag(self, tag, attributes):
        self.element_names.add(tag)
        self.urls += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.words += data.split()


@pytest.fixture
def render_report(tmp_path):
    """A function that writes and parses the report of two images, whose names hold markup."""

    def read_pseudo_mask(_):
        return PSEUDO_MASK

    def write_and_parse(rounds=(), validation_scores=None, ground_truth=None):
        png = encode_image(make_noise_image(0))
        files = (
            ImageFile("<u>.png", lambda: png, ("<i>cat</i>",)),
            ImageFile("b.png", lambda: png, ("dog",)),
        )
        dataset = validate_dataset(RawDataset(files, notes=("<script>",)), skip_bad=False)
        presence = np.float32([0.9, 0.8])
        statistics = [
            MaskStatistics(image.name, image.tags, np.array([0.75]), presence, np.float32(0.5))
            for image in dataset.images.images
        ]
        diagnostics = compute_diagnostics(dataset, statistics, read_pseudo_mask, ground_truth)
        recipe = load_recipe(DEFAULT_RECIPE, {})
        path = tmp_path / "report.html"
        write_report(
            path, dataset, read_pseudo_mask, diagnostics, rounds, validation_scores, recipe
        )
        return ReportParser(path)

    return write_and_parse


def test_report_embeds_every_image(render_report):
    image_urls = [url for url in render_report().urls if not url.startswith("#")]
    assert len(image_urls) == 2 + 2 + 2  # Ranked masks, missing tags and class examples.
    for url in image_urls:
        jpeg = base64.b64decode(url.removeprefix("data:image/jpeg;base64,"), validate=True)
        assert decode_image(jpeg).shape == (8, 12, 3)


def test_names_and_notes_are_escaped(render_report):
    report = render_report()
    for text in ("<i>cat</i>", "<u>.png", "<script>"):
        assert text in report.text
    assert not report.element_names & {"i", "u", "script"}


def test_report_without_scores_or_rounds_omits_their_sections(render_report):
    text = render_report().text
    assert "2 images 2 classes 2 unreliable" in text
    assert "probably wrong: none" in text
    assert "probably missing: 2" in text
    assert "feedback.rounds" in text
    for heading in ("Rounds", "Validation IoU", "Training IoU"):
        assert heading not in text


def test_scores_are_matched_to_classes_by_normalized_name(render_report):
    scores = Scores(61.0, {"background": 90.0, "Dog": 32.0}, 5, notes=["A scoring note."])
    ground_truth = MaskSet(("background", "<i>cat</i>", "dog"), {"<u>.png": PSEUDO_MASK.copy})
    text = render_report(validation_scores=scores, ground_truth=ground_truth).text
    assert "61.0 mIoU on 5 validation images 100.0 mIoU of 1 pseudo-masks" in text
    assert "Validation IoU. A scoring note." in text
    assert "<i>cat</i> 1 0.75 \N{EN DASH} 100.0" in text
    assert "dog 1 0.75 32.0 \N{EN DASH}" in text


def test_round_without_a_metric_shows_a_dash(render_report):
    text = render_report(rounds=[{"mIoU": 50}, {"localization loss": 0.25, "mIoU": 60}]).text
    assert "Round Localization loss mIoU 0 \N{EN DASH} 50.000 1 0.250 60.000" in text


def test_reporting_does_not_import_tensorflow():
    script = (
        "import sys, wsseg_tf.reporting.html_report, wsseg_tf.reporting.explanation_sheet\n"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[3])
