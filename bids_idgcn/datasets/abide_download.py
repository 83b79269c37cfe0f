"""Downloads from the ABIDE Preprocessed bucket. A file that is complete is never fetched again."""

import logging
from collections.abc import Collection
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
    base_url: str, folder: Path, variant: Variant, file_ids: Collection[str], connections: int
) -> None:
    """Fetch each participant's files, except those that the server lacks."""
    place = f"Outputs/{variant.pipeline}/{variant.strategy}"
    names = [
        f"{place}/{derivative}/{file_id}_{derivative}{EXTENSIONS[derivative]}"
        for derivative in variant.derivatives
        for file_id in file_ids
    ]
    pool = ThreadPoolExecutor(connections)
    try:
        results = pool.map(lambda name: _fetch(base_url, name, folder), names)
        paths = list(track(results, "Downloading", total=len(names), console=console))
    finally:
        pool.shutdown(cancel_futures=True)
    if not any(paths):
        raise MissingInputError(f"{base_url} has no file in {place}. Check --base-url.")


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
