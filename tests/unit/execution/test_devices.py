import logging
import os

import pytest

from wsseg_tf.cli.process import configure_process
from wsseg_tf.execution.devices import log_devices


@pytest.mark.parametrize(
    ("driver", "visible_devices", "expects_gpu"),
    [("/bin/nvidia-smi", None, True), ("/bin/nvidia-smi", "-1", False), (None, None, False)],
)
def test_nvidia_driver_sets_gpu_options_and_warns_if_no_gpu_loads(
    driver, visible_devices, expects_gpu, monkeypatch, caplog
):
    environment = {} if visible_devices is None else {"CUDA_VISIBLE_DEVICES": visible_devices}
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.setattr("shutil.which", lambda name: driver)
    monkeypatch.setattr("tensorflow.config.list_physical_devices", lambda kind: [])
    monkeypatch.setattr("tensorflow.config.get_visible_devices", lambda kind: [])
    caplog.set_level(logging.INFO, "wsseg_tf")
    configure_process()
    log_devices("float32")
    assert "Computing on the CPU in float32" in caplog.text
    assert ("loaded no GPU" in caplog.text) == expects_gpu
    assert (environment.get("TF_FORCE_GPU_ALLOW_GROWTH") == "true") == expects_gpu
    assert (environment.get("TF_DETERMINISTIC_OPS") == "1") == expects_gpu
