"""No GPU is used: TensorFlow's device queries are replaced."""

import pytest
import tensorflow as tf

from wsseg_tf.models import precision


@pytest.mark.parametrize(
    ("cpu_flags", "capabilities", "expected_auto", "expected_float32"),
    [
        ("avx2", [], "float32", "float32"),
        ("avx2 avx512_bf16", [], "bfloat16", "float32"),
        ("avx2 avx512_bf16", [(7, 5)], "float32", "float32"),
        ("avx2", [(8, 6), (9, 0)], "bfloat16", "tf32"),
        ("avx2", [(8, 6), (7, 0)], "tf32", "tf32"),
    ],
)
def test_arithmetic_follows_the_computing_device(
    cpu_flags, capabilities, expected_auto, expected_float32, tmp_path, monkeypatch
):
    (tmp_path / "cpuinfo").write_text(f"flags : {cpu_flags}")
    monkeypatch.setattr(precision, "_CPU_INFO_PATH", tmp_path / "cpuinfo")
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: capabilities)
    monkeypatch.setattr(
        tf.config.experimental, "get_device_details", lambda gpu: {"compute_capability": gpu}
    )
    assert precision.describe_arithmetic("auto") == expected_auto
    assert precision.describe_arithmetic("float32") == expected_float32
    assert precision.describe_arithmetic("bfloat16") == "bfloat16"
