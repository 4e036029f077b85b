"""Small archives in the official layouts of VOC, SBD and MCG, and a loopback server for them."""

import contextlib
import dataclasses
import gzip
import hashlib
import http.server
import io
import tarfile
import threading

import numpy as np
import scipy.io
import scipy.sparse

from data_prep import archives
from data_prep.command import main
from tests.support.images import encode_image, make_noise_image
from wsseg_tf.datasets.masks import encode_mask

VOC_ARCHIVE = "VOCtrainval_11-May-2012.tar"
SBD_ARCHIVE = "benchmark.tgz"
MCG_MAIN_ARCHIVE = "MCG-Pascal-Main_trainvaltest_2012-proposals.tgz"
MCG_SEGMENTATION_ARCHIVE = "MCG-Pascal-Segmentation_trainvaltest_2012-proposals.tgz"

# As in the real datasets, both SBD splits overlap VOC's val, and neither has images from 2007.
TRAIN_IDS = ["2007_000001", "2008_000002"]
VAL_IDS = ["2007_000003", "2008_000004", "2008_000005"]
SBD_TRAIN_IDS = ["2008_000002", "2008_000004", "2008_000006"]
SBD_VAL_IDS = ["2008_000005", "2008_000007"]
TRAIN_AUG_IDS = ["2007_000001", "2008_000002", "2008_000006", "2008_000007"]
CAT_LABEL = 8
DOG_LABEL = 12
EXPECTED_PROPOSALS = {
    f"{image_id}.mat": f"proposals of {image_id}" for image_id in TRAIN_AUG_IDS + VAL_IDS
}


def make_labels(label):
    return np.pad(np.full((3, 5), label, np.uint8), ((1, 4), (2, 5)))


def encode_lines(lines):
    return "".join(f"{line}\n" for line in lines).encode()


def encode_matlab(**variables):
    file = io.BytesIO()
    scipy.io.savemat(file, variables)
    return file.getvalue()


def encode_tar(prefix, files):
    """`files` maps names below `prefix` to their bytes, or to the target text of a symlink."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"{prefix}/{name}")
            if isinstance(content, str):
                member.type = tarfile.SYMTYPE
                member.linkname = content
                archive.addfile(member)
            else:
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def encode_voc_archive():
    files = {
        "ImageSets/Segmentation/train.txt": encode_lines(TRAIN_IDS),
        "ImageSets/Segmentation/val.txt": encode_lines(VAL_IDS),
        "ImageSets/Main/train.txt": encode_lines(SBD_TRAIN_IDS),
        "ImageSets/Main/val.txt": encode_lines(SBD_VAL_IDS),
    }
    for seed, image_id in enumerate(TRAIN_AUG_IDS + VAL_IDS):
        files[f"JPEGImages/{image_id}.jpg"] = encode_image(make_noise_image(seed), "JPEG")
        files[f"Annotations/{image_id}.xml"] = (
            b"<annotation><object><name>cat</name></object></annotation>"
        )
    for image_id in TRAIN_IDS + VAL_IDS:
        files[f"SegmentationClass/{image_id}.png"] = encode_mask(make_labels(CAT_LABEL))
    return encode_tar("VOCdevkit/VOC2012", files)


def encode_sbd_archive(replaced_files=None):
    boundaries = np.empty((20, 1), object)
    boundaries.fill(scipy.sparse.csc_array((8, 12)))
    mask = encode_matlab(
        GTcls={
            "Boundaries": boundaries,
            "Segmentation": make_labels(DOG_LABEL),
            "CategoriesPresent": DOG_LABEL,
        }
    )
    files = {"train.txt": encode_lines(SBD_TRAIN_IDS), "val.txt": encode_lines(SBD_VAL_IDS)}
    for image_id in SBD_TRAIN_IDS + SBD_VAL_IDS:
        files[f"cls/{image_id}.mat"] = mask
        files[f"inst/{image_id}.mat"] = encode_matlab(GTinst={"Segmentation": make_labels(1)})
        files[f"img/{image_id}.jpg"] = encode_image(make_noise_image(0), "JPEG")
    return gzip.compress(encode_tar("benchmark_RELEASE/dataset", files | (replaced_files or {})))


def encode_mcg_archive(name, image_ids, extra_files=None):
    """`data_prep` does not parse proposal files, so each holds only its image id."""
    files = dict(extra_files or {})
    for image_id in image_ids:
        files[f"{image_id}.mat"] = f"proposals of {image_id}".encode()
    return gzip.compress(encode_tar(name.removesuffix(".tgz"), files), compresslevel=0)


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def read_proposals(output_directory):
    return {path.name: path.read_text() for path in (output_directory / "MCG").iterdir()}


def call_data_prep(capsys, output_directory, *arguments, status=0):
    """Runs `data_prep` in this process, asserts its exit status, and returns its output."""
    capsys.readouterr()
    actual_status = main([f"--out={output_directory}", *arguments])
    output = capsys.readouterr()
    assert actual_status == status, output.err
    return output


class _ArchiveHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        name = self.path.rpartition("/")[2]
        offset = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        server.requests.append((self.path, offset))
        if name not in server.files:
            self.send_error(404)
            return
        content = server.files[name]
        if not server.supports_range:
            offset = 0
        if offset >= len(content):
            self.send_error(416)
            return
        self.send_response(206 if offset else 200)
        if offset:
            self.send_header("Content-Range", f"bytes {offset}-{len(content) - 1}/{len(content)}")
        if name.endswith(".tgz"):
            self.send_header("Content-Encoding", "gzip")  # As some Apache configurations do.
        self.send_header("Content-Length", str(len(content) - offset))
        self.end_headers()
        body = content[offset:]
        if server.truncated_sizes:
            body = body[: server.truncated_sizes.pop(0)]
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class ArchiveServer(http.server.HTTPServer):
    """Replaces every official host.

    Attributes:
        files: The content of each archive, by name.
        requests: The path and the byte offset of each request so far.
        truncated_sizes: The next responses end after these numbers of bytes.
        supports_range: Whether the Range header is honored.
    """

    def __init__(self, monkeypatch):
        super().__init__(("127.0.0.1", 0), _ArchiveHandler)
        self._monkeypatch = monkeypatch
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.truncated_sizes = []
        self.supports_range = True
        main_ids = [*SBD_TRAIN_IDS, *SBD_VAL_IDS, "2008_000099"]
        self.files = {
            MCG_MAIN_ARCHIVE: encode_mcg_archive(MCG_MAIN_ARCHIVE, main_ids),
            MCG_SEGMENTATION_ARCHIVE: encode_mcg_archive(
                MCG_SEGMENTATION_ARCHIVE, TRAIN_IDS + VAL_IDS
            ),
        }
        mcg_archives = [dataclasses.replace(archive, base_url=self.url) for archive in archives.MCG]
        monkeypatch.setattr(archives, "MCG", mcg_archives)
        self.publish_archive("VOC", encode_voc_archive())
        self.publish_archive("SBD", encode_sbd_archive())

    def publish_archive(self, constant_name, content):
        """Serves `content` as an archive in `data_prep.archives`, and patches its checksum."""
        md5 = hashlib.md5(content).hexdigest()
        archive = dataclasses.replace(getattr(archives, constant_name), base_url=self.url, md5=md5)
        self.files[archive.name] = content
        self._monkeypatch.setattr(archives, constant_name, archive)

    def get_offsets(self, name):
        """Returns the byte offset of each request for the archive `name`."""
        return [offset for path, offset in self.requests if path.endswith(name)]


@contextlib.contextmanager
def serve_archives(monkeypatch):
    """Yields a running `ArchiveServer`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ArchiveServer(monkeypatch) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
