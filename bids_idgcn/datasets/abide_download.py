"""Downloads from the ABIDE Preprocessed bucket. A file that is complete is never fetched again."""

import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pooch
import requests
from rich.progress import track

from bids_idgcn.core.errors import MissingInputError, OutputError
from bids_idgcn.core.terminal import console
from bids_idgcn.datasets.abide_release import EXTENSIONS, PHENOTYPES, Variant

# S3 answers 403 for a key that does not exist, unless the bucket may be listed.
ABSENT = (403, 404)
ATTEMPTS = 3
TIMEOUT_SECONDS = 60


def download_table(base_url: str, folder: Path) -> Path:
    path = _fetch(base_url, PHENOTYPES, folder)
    if path is None:
        raise MissingInputError(f"{base_url} has no {PHENOTYPES}. Check --base-url.")
    return path


def download_files(
    base_url: str, folder: Path, variant: Variant, file_ids: Mapping[int, str], connections: int
) -> dict[int, Path]:
    """Fetch each participant's file of one derivative, except those that the server lacks."""
    (derivative,) = variant.derivatives
    ending = f"_{derivative}{EXTENSIONS[derivative]}"

    def fetch(file_id: str) -> Path | None:
        return _fetch(base_url, f"Outputs/{variant}/{file_id}{ending}", folder)

    pool = ThreadPoolExecutor(connections)
    try:
        results = pool.map(fetch, file_ids.values())
        paths = list(track(results, "Downloading", total=len(file_ids), console=console))
    finally:
        pool.shutdown(cancel_futures=True)
    return {number: path for number, path in zip(file_ids, paths, strict=True) if path}


def _fetch(base_url: str, name: str, folder: Path) -> Path | None:
    # pooch moves a file into place only when it is whole, and logs every file that it fetches.
    pooch.get_logger().setLevel(logging.WARNING)
    url, target = f"{base_url.rstrip('/')}/{name}", folder / name
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, chunk_size=2**18)
    for _ in range(ATTEMPTS):
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            pooch.retrieve(url, None, target.name, target.parent, downloader=downloader)
        except requests.RequestException as error:
            if error.response is not None and error.response.status_code in ABSENT:
                return None
            failure = error
        except OSError as error:
            raise OutputError(
                f"Cannot write {target}: {error.strerror or error}. Check the folder's "
                "permissions and free space, then run the same command again."
            ) from error
        else:
            return target
    raise MissingInputError(
        f"Cannot download {url}: {failure}. Run the same command again to go on from here, "
        "or import a local copy with --from."
    )
