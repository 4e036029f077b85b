"""Saves the mask of an image: python rest_client.py http://localhost:8501 IMAGE MASK"""

import base64
import json
import sys
import urllib.request
from pathlib import Path


def segment(server: str, image: bytes) -> bytes:
    body = {"instances": [{"image_bytes": {"b64": base64.b64encode(image).decode()}}]}
    url = f"{server}/v1/models/wsseg:predict"
    with urllib.request.urlopen(url, json.dumps(body).encode(), timeout=60) as response:
        (result,) = json.load(response)["predictions"]
    if result["status"] != "ok":
        raise ValueError(result["status"])
    return base64.b64decode(result["mask_bytes"]["b64"])


if __name__ == "__main__":
    server, image_path, mask_path = sys.argv[1:]
    Path(mask_path).write_bytes(segment(server, Path(image_path).read_bytes()))
