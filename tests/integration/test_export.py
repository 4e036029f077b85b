import base64
import concurrent.futures
import http.server
import json
import runpy
import subprocess
import sys
import threading
from pathlib import Path

import grpc
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from PIL import ExifTags, Image
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import predict_pb2, prediction_log_pb2, prediction_service_pb2_grpc
from tensorflow_serving.config import model_server_config_pb2

import wsseg_tf
from tests.support import c_api
from tests.support.files import write_file
from tests.support.images import decode_labels, draw_squares, encode_image
from tests.support.rasters import encode_16_bit_png, encode_tiff
from wsseg_tf import Segmenter, UserError

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "docs" / "serving"
IMAGE, _ = draw_squares(200, ["red", "blue"])


@pytest.fixture(scope="module")
def model_directory(trained_run, tmp_path_factory):
    return wsseg_tf.export(trained_run.path, tmp_path_factory.mktemp("models")).path


@pytest.fixture(scope="module")
def model(model_directory):
    return tf.saved_model.load(model_directory)


@pytest.fixture(scope="module")
def expected(trained_run):
    return Segmenter.load(trained_run.path)(IMAGE)


def predict_batch(model, encoded_images):
    image_bytes = tf.constant(encoded_images, tf.string)
    outputs = model.signatures["serving_default"](image_bytes=image_bytes)
    return {name: value.numpy() for name, value in outputs.items()}


def test_batch_may_mix_sizes_and_invalid_images(model, expected):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    encoded_images = [
        encode_image(IMAGE),
        b"text",
        encode_image(np.rot90(IMAGE), exif=exif),
        encode_image(IMAGE)[:99],
        encode_image(IMAGE[:1, :1], "JPEG"),
    ]
    outputs = predict_batch(model, encoded_images)
    expected_statuses = [b"ok", b"not a JPEG or PNG image", b"ok", b"corrupt image", b"ok"]
    assert outputs["status"].tolist() == expected_statuses
    assert set(expected.labels.ravel()) == {0, 1, 2}
    for index in (0, 2):
        np.testing.assert_array_equal(decode_labels(outputs["mask_bytes"][index]), expected.labels)
    np.testing.assert_allclose(outputs["presence"][0], [1, *expected.presence.values()], atol=1e-5)
    areas = np.bincount(expected.labels.ravel()) / expected.labels.size
    np.testing.assert_allclose(outputs["area"][0], areas, atol=1e-6)
    assert outputs["mask_bytes"][1] == b""
    assert decode_labels(outputs["mask_bytes"][4]).shape == (1, 1)
    assert predict_batch(model, [])["area"].shape == (0, 3)


def compute_foreground_iou(labels, expected_labels):
    union = (labels > 0) | (expected_labels > 0)
    return (labels == expected_labels)[union].mean()


def test_bit_depth_does_not_change_the_mask(trained_run, model, expected, tmp_path):
    scene = (IMAGE + np.random.default_rng(0).uniform(-0.5, 0.5, IMAGE.shape)) / 255
    files = {f"{bits}.png": encode_16_bit_png(scene * (2**bits - 1)) for bits in (10, 12)}
    masks = list(predict_batch(model, list(files.values()))["mask_bytes"])
    scene[0, 0] = -9999
    files["float.tif"] = encode_tiff(scene.astype("f4"))
    for name, content in files.items():
        write_file(tmp_path / "images" / name, content)
    wsseg_tf.predict(trained_run.path, tmp_path / "images", tmp_path / "masks")
    masks += [(tmp_path / "masks" / name).with_suffix(".png").read_bytes() for name in files]
    for mask in masks:
        assert compute_foreground_iou(decode_labels(mask), expected.labels) >= 0.97


def test_segment_array_returns_labels_and_confidence(model, expected):
    outputs = model.signatures["segment_array"](pixels=tf.constant(IMAGE))
    np.testing.assert_array_equal(outputs["labels"], expected.labels)
    np.testing.assert_allclose(outputs["confidence"], expected.confidence, atol=1e-4)


@pytest.mark.skipif(sys.platform != "linux", reason="needs the Linux shared library")
def test_model_runs_through_the_c_api(model_directory, expected):
    proto = saved_model_pb2.SavedModel.FromString((model_directory / "saved_model.pb").read_bytes())
    signature = proto.meta_graphs[0].signature_def["serving_default"]
    command = [
        sys.executable,
        "-I",
        "-S",  # Without site-packages, wsseg cannot be imported.
        c_api.__file__,
        Path(tf.sysconfig.get_lib(), "libtensorflow_cc.so.2"),
        model_directory,
        signature.inputs["image_bytes"].name,
        signature.outputs["mask_bytes"].name,
    ]
    process = subprocess.run(command, input=encode_image(IMAGE), capture_output=True)
    assert process.returncode == 0, process.stderr.decode()
    np.testing.assert_array_equal(decode_labels(process.stdout), expected.labels)


def test_assets_hold_the_classes_and_warmup_requests(model_directory, model):
    assets_directory = model_directory / "assets.extra"
    assert (assets_directory / "classes.txt").read_text() == "background\nblue\nred\n"
    records = tf.data.TFRecordDataset(assets_directory / "tf_serving_warmup_requests")
    requests = [
        prediction_log_pb2.PredictionLog.FromString(record).predict_log.request
        for record in records.as_numpy_iterator()
    ]
    assert [request.model_spec.signature_name for request in requests] == ["serving_default"] * 2
    for request in requests:
        encoded_images = list(request.inputs["image_bytes"].string_val)
        assert predict_batch(model, encoded_images)["status"] == [b"ok"]


def test_export_writes_the_next_version_in_bfloat16(trained_run, expected, run_command, tmp_path):
    for name in ("9", "10", "notes", ".wsseg-work"):
        write_file(tmp_path / name / "mine", "")
    output = run_command("export", "--json", model=trained_run.path, out=tmp_path, dtype="bfloat16")
    assert json.loads(output.out)["version"] == 11
    assert {path.name for path in tmp_path.iterdir()} == {"9", "10", "11", "notes", ".wsseg-work"}
    model = tf.saved_model.load(tmp_path / "11")
    outputs = model.signatures["segment_array"](pixels=tf.constant(IMAGE))
    assert (outputs["labels"].numpy() == expected.labels).mean() > 0.99
    assert np.abs(outputs["confidence"] - expected.confidence).max() > 1e-4


def test_interrupted_export_leaves_no_files(trained_run, monkeypatch, tmp_path):
    def save_partially(root, directory, *arguments, **options):
        write_file(Path(directory, "saved_model.pb"), "half")
        raise KeyboardInterrupt

    monkeypatch.setattr(tf.saved_model, "save", save_partially)
    with pytest.raises(KeyboardInterrupt):
        wsseg_tf.export(trained_run.path, tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_pydensecrf_cannot_be_exported(trained_run, tmp_path):
    pytest.importorskip("pydensecrf")
    with pytest.raises(UserError, match=r"pydensecrf needs Python.*'crf\.engine': 'tensorflow'"):
        wsseg_tf.export(trained_run.path, tmp_path, settings={"crf.engine": "pydensecrf"})


def test_example_config_parses_as_the_official_proto():
    config = model_server_config_pb2.ModelServerConfig()
    text_format.Parse((EXAMPLES_DIRECTORY / "models.config").read_text(), config)
    assert config.model_config_list.config[0].name == "wsseg"


def check_example_client(file_name, address, expected):
    segment = runpy.run_path(str(EXAMPLES_DIRECTORY / file_name))["segment"]
    labels = decode_labels(segment(address, encode_image(IMAGE)))
    np.testing.assert_array_equal(labels, expected.labels)
    with pytest.raises(ValueError, match="not a JPEG"):
        segment(address, b"text")


def test_grpc_client_works_with_the_official_service_definition(model, expected):
    class PredictionService(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):  # noqa: N802
            assert request.model_spec.name == "wsseg"
            outputs = predict_batch(model, tf.make_ndarray(request.inputs["image_bytes"]))
            protos = {name: tf.make_tensor_proto(value) for name, value in outputs.items()}
            return predict_pb2.PredictResponse(outputs=protos)

    server = grpc.server(concurrent.futures.ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(PredictionService(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        check_example_client("grpc_client.py", f"127.0.0.1:{port}", expected)
    finally:
        server.stop(0)


def encode_rest_prediction(outputs, index):
    """Returns one row of a batch as JSON values, by the rules of TF Serving's REST API."""
    prediction = {}
    for name, values in outputs.items():
        value = values[index]
        if name.endswith("_bytes"):
            prediction[name] = {"b64": base64.b64encode(value).decode()}
        elif isinstance(value, bytes):
            prediction[name] = value.decode()
        else:
            prediction[name] = value.tolist()
    return prediction


def test_rest_client_works_with_the_documented_protocol(model, expected):
    class PredictHandler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            assert self.path == "/v1/models/wsseg:predict"
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            images = [base64.b64decode(row["image_bytes"]["b64"]) for row in request["instances"]]
            outputs = predict_batch(model, images)
            predictions = [encode_rest_prediction(outputs, index) for index in range(len(images))]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"predictions": predictions}).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), PredictHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            address = f"http://127.0.0.1:{server.server_port}"
            check_example_client("rest_client.py", address, expected)
        finally:
            server.shutdown()
