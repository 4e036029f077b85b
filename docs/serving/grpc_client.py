"""Saves the mask of an image: python grpc_client.py localhost:8500 IMAGE MASK"""

import sys
from pathlib import Path

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc


def segment(server: str, image: bytes) -> bytes:
    request = predict_pb2.PredictRequest()
    request.model_spec.name = "wsseg"
    request.inputs["image_bytes"].CopyFrom(tf.make_tensor_proto([image]))
    with grpc.insecure_channel(server) as channel:
        stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        outputs = stub.Predict(request, timeout=60).outputs
    if (status := outputs["status"].string_val[0].decode()) != "ok":
        raise ValueError(status)
    return bytes(outputs["mask_bytes"].string_val[0])


if __name__ == "__main__":
    server, image_path, mask_path = sys.argv[1:]
    Path(mask_path).write_bytes(segment(server, Path(image_path).read_bytes()))
