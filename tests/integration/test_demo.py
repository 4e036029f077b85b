"""The demo: the default recipe with its pretrained trunk, which is downloaded once."""

import json


def test_demo_reaches_its_miou_from_tags_alone(run_command, tmp_path):
    result = json.loads(run_command("demo", "--json", out=tmp_path).out)
    # Measured in float32: 82.3, and 82.6 with oneDNN. The 2 points allow for other CPUs' rounding.
    assert result["scores"]["miou"] >= 80.3
    assert result["report"] == str(tmp_path / "run" / "report.html")
    assert not list(tmp_path.glob("train/**/*.png"))
