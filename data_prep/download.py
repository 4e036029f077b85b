"""Resumable HTTP downloads."""

from http import HTTPStatus
from pathlib import Path

import requests
import urllib3

from wsseg_tf.core.errors import StorageError
from wsseg_tf.core.progress import track_phase, update_progress

MEGABYTE = 1_000_000
_TIMEOUT_SECONDS = 60


def download_file(url: str, path: Path) -> None:
    """Downloads a file, and retries for as long as each attempt receives new bytes.

    Args:
        url: The source.
        path: The destination. Until it is complete, the bytes are in `<path>.part`, from which a
            later call resumes.

    Raises:
        StorageError: If an attempt fails without progress.
    """
    partial_path = path.with_name(f"{path.name}.part")
    while True:
        previous_size = _get_file_size(partial_path)
        try:
            _download_remainder(url, partial_path)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            if _get_file_size(partial_path) <= previous_size:
                raise StorageError(
                    f"Cannot download {url}: {str(error).rstrip('.')}.",
                    hint="Run the same command again to resume, or pass `mirror` or `archives`.",
                ) from error
        else:
            partial_path.replace(path)
            return


def _download_remainder(url: str, partial_path: Path) -> None:
    offset = _get_file_size(partial_path)
    headers = {"Accept-Encoding": "identity"}
    if offset:
        headers["Range"] = f"bytes={offset}-"
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        if offset and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # The partial file is already complete.
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            offset = 0  # The server ignored Range, and sends the whole file.
        total_size = offset + (response.raw.length_remaining or 0)
        partial_path.parent.mkdir(parents=True, exist_ok=True)
        with (
            partial_path.open("ab" if offset else "wb") as file,
            track_phase(f"Downloading {partial_path.stem}", total_size // MEGABYTE, "MB"),
        ):
            update_progress(offset // MEGABYTE, cached=True)
            # A server may label a .tgz as gzip-encoded, and requests would then decompress it.
            for chunk in response.raw.stream(MEGABYTE, decode_content=False):
                file.write(chunk)
                update_progress(file.tell() // MEGABYTE - offset // MEGABYTE)
                offset = file.tell()


def _get_file_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
