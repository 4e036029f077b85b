"""Input past a limit is rejected by a process with too little memory and CPU time to read it."""

import json
import os
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

from tests.support.corruption import encode_png_with_declared_size
from tests.support.files import write_file
from tests.support.images import encode_image, make_noise_image, write_noise_images
from tests.support.matlab import encode_sbd_mask

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

# Each command runs in a fork, which may use 5 s of CPU and add 400 MB to what the imports took.
RUN_WITH_LIMITS_SCRIPT = """
import json, os, resource, sys
import scipy.io, wsseg_tf.api.evaluation, wsseg_tf.api.training
from wsseg_tf.cli.main import main

page_count = int(open("/proc/self/statm").read().split()[0])
max_bytes = page_count * resource.getpagesize() + 400 * 10**6
for directory, command in json.loads(sys.argv[1]).items():
    if not os.fork():
        os.chdir(directory)
        sys.stderr = open("stderr", "w", buffering=1)
        resource.setrlimit(resource.RLIMIT_AS, (max_bytes, max_bytes))
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))
        os._exit(main(command.split()))
    with open(f"{directory}/status", "w") as file:
        file.write(str(os.waitstatus_to_exitcode(os.wait()[1])))
"""
TRAIN = "train --data=data --out=run"
EVALUATE = "evaluate --data=data --masks=masks"
HUGE_SIZE = 2 * 10**9
TABLE_FILES = {"data/tags.csv": "image,tags\na.jpg,cat\n"}
GROUND_TRUTH_FILES = TABLE_FILES | {"data/true_masks/classes.txt": "background\ncat\n"}
VOC_FILES = {
    "data/JPEGImages/a.jpg": encode_image(make_noise_image(0)),
    "data/Annotations/a.xml": "<annotation/>",
}


def build_coco_files(segmentation, side=8):
    content = {
        "categories": [{"id": 1, "name": "cat"}],
        "images": [{"id": 1, "file_name": "a.jpg", "height": side, "width": side}],
        "annotations": [{"image_id": 1, "category_id": 1, "segmentation": segmentation}],
    }
    return {"data/coco.json": json.dumps(content)}


def encode_matlab_with_a_gigabyte_of_zeros():
    compressor = zlib.compressobj()
    first_block = compressor.compress(bytes(10**6)) + compressor.flush(zlib.Z_FULL_FLUSH)
    next_block = compressor.compress(bytes(10**6)) + compressor.flush(zlib.Z_FULL_FLUSH)
    compressed = first_block + 999 * next_block
    return encode_sbd_mask([[0]])[:128] + struct.pack("<II", 15, len(compressed)) + compressed


def encode_matlab_declaring_a_billion_structs():
    shape_tag = struct.pack("<II", 5, 8)
    actual_shape = shape_tag + struct.pack("<II", 1, 1)
    declared_shape = shape_tag + struct.pack("<II", 10**9, 1)
    return encode_sbd_mask([[0]], compressed=False).replace(actual_shape, declared_shape, 1)


def encode_matlab_with_an_unknown_type():
    """SciPy would index its type table out of bounds."""
    content = encode_sbd_mask([[0.0]], compressed=False)
    return content.replace(b"\x09\0\0\0\x08", b"\x09\x77\0\0\x08")


def build_xml_with_nested_entities():
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
    return f'<!DOCTYPE annotation [<!ENTITY e0 "cat">{entities}]><annotation>&e10;</annotation>'


# Each case is a command, its input files and the expected message. As a file's content, an integer
# means a sparse file of that size, and a path means a symlink to it.
CASES = {
    "image": (TRAIN, TABLE_FILES | {"data/a.jpg": HUGE_SIZE}, "a.jpg: larger than 500 MB"),
    "pixels": (
        TRAIN,
        TABLE_FILES | {"data/a.jpg": encode_png_with_declared_size(20_000, 15_000)},
        "250 megapixels",
    ),
    "side": (
        TRAIN,
        TABLE_FILES | {"data/a.jpg": encode_png_with_declared_size(1, 200_000_000)},
        "65,535 pixels a side",
    ),
    "device": (TRAIN, {"data/cat/a.jpg": Path("/dev/zero")}, "not a regular file"),
    "table": (TRAIN, {"data/tags.csv": HUGE_SIZE}, "tags.csv: larger than 200 MB"),
    "columns": (TRAIN, {"data/tags.csv": "image" + ",c" * 10**5 + "\na" * 10**4}, "1000 columns"),
    "classes": (
        TRAIN,
        {"data/tags.csv": "image,tags\n" + "".join(f"a.jpg,c{index}\n" for index in range(3000))},
        "3000 classes",
    ),
    "JSON": (TRAIN, {"data/coco.json": HUGE_SIZE}, "coco.json: larger than 1000 MB"),
    "deep JSON": (TRAIN, {"data/coco.json": "[" * 10**6}, "not valid JSON"),
    "COCO size": (EVALUATE, build_coco_files([[0, 0, 1, 0, 1, 1]], side=60_000), "250 megapixels"),
    "COCO polygon": (EVALUATE, build_coco_files([[0, 0, 10**8, 0, 1, 1]]), "far outside"),
    "COCO runs": (
        EVALUATE,
        build_coco_files({"size": [60_000] * 2, "counts": [0, 1]}),
        "for a size of",
    ),
    "XML": (TRAIN, VOC_FILES | {"data/Annotations/a.xml": HUGE_SIZE}, "a.xml: larger than 10 MB"),
    "entities": (
        TRAIN,
        VOC_FILES | {"data/Annotations/a.xml": build_xml_with_nested_entities()},
        "not valid",
    ),
    "list": (TRAIN, VOC_FILES | {"data/ImageSets/Main/all.txt": HUGE_SIZE}, "larger than 200 MB"),
    "recipe": (f"{TRAIN} --recipe=r.toml", {"r.toml": HUGE_SIZE}, "r.toml: larger than 0.1 MB"),
    "deep recipe": (f"{TRAIN} --recipe=r.toml", {"r.toml": "a=" + "[" * 9999}, "not valid TOML"),
    "class list": (EVALUATE, {"masks/classes.txt": HUGE_SIZE}, "classes.txt: larger than 0.1 MB"),
    "mask": (
        EVALUATE,
        GROUND_TRUTH_FILES | {"data/true_masks/a.png": HUGE_SIZE},
        "a.png: larger than 500 MB",
    ),
    "mask pixels": (
        EVALUATE,
        GROUND_TRUTH_FILES
        | {"data/true_masks/a.png": encode_png_with_declared_size(20_000, 15_000)},
        "250 megapixels",
    ),
    "MATLAB": (
        EVALUATE,
        GROUND_TRUTH_FILES | {"data/true_masks/a.mat": HUGE_SIZE},
        "a.mat: larger than 100 MB",
    ),
    "compressed MATLAB": (
        EVALUATE,
        GROUND_TRUTH_FILES | {"data/true_masks/a.mat": encode_matlab_with_a_gigabyte_of_zeros()},
        "a.mat: larger than 100 MB",
    ),
    "MATLAB type": (
        EVALUATE,
        GROUND_TRUTH_FILES | {"data/true_masks/a.mat": encode_matlab_with_an_unknown_type()},
        "an array is corrupt",
    ),
    "MATLAB shape": (
        EVALUATE,
        GROUND_TRUTH_FILES | {"data/true_masks/a.mat": encode_matlab_declaring_a_billion_structs()},
        "claims more entries",
    ),
}


def write_case_files(directory, files):
    write_noise_images(directory, "data/a.jpg")
    write_file(directory / "masks" / "classes.txt", "background\ncat\n")
    for name, content in files.items():
        path = write_file(directory / name, content if isinstance(content, str | bytes) else "")
        if isinstance(content, int):
            os.truncate(path, content)
        elif isinstance(content, Path):
            path.unlink()
            path.symlink_to(content)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Each case's exit status and standard error."""
    directories = {case: tmp_path_factory.mktemp("limit") for case in CASES}
    commands = {}
    for case, (command, files, _) in CASES.items():
        write_case_files(directories[case], files)
        commands[str(directories[case])] = command
    # Each thread and its heap take address space, so a large machine would hit the limit sooner.
    thread_caps = {"OPENBLAS_NUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "2", "MALLOC_ARENA_MAX": "1"}
    environment = os.environ | thread_caps | {"PYTHONPATH": str(Path(__file__).parents[2])}
    arguments = [sys.executable, "-c", RUN_WITH_LIMITS_SCRIPT, json.dumps(commands)]
    subprocess.run(arguments, env=environment, check=True)
    yield {
        case: (int((directory / "status").read_text()), (directory / "stderr").read_text())
        for case, directory in directories.items()
    }
    for directory in directories.values():
        shutil.rmtree(directory)  # Backup tools would copy the sparse files at their full size.


@pytest.mark.parametrize("case", CASES)
def test_input_past_a_limit_exits_with_its_cause(results, case):
    status, stderr = results[case]
    _, _, expected_message = CASES[case]
    assert status == 2, stderr
    assert expected_message in stderr
