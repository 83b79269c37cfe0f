"""Files that appear whole or not at all, without locks, which NFS and Lustre handle badly."""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bids_idgcn.core.errors import OutputError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same extension, which becomes ``path`` when the block ends."""
    partial = path.with_name(f".partial-{uuid.uuid4().hex}{''.join(path.suffixes[-2:])}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        raise OutputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Check the folder's permissions and free space, then run the same command again."
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def remove(path: Path) -> None:
    """Remove a file or a folder, which another job may be removing too."""
    try:
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    except FileNotFoundError:
        pass
    except OSError as error:
        raise OutputError(f"Cannot remove {path}: {error.strerror}.") from error


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: object) -> None:
    write_bytes(path, _json(content))


def update_bytes(path: Path, content: bytes) -> None:
    """Write a file that jobs share, unless it is right already."""
    if not path.is_file() or path.read_bytes() != content:
        write_bytes(path, content)


def update_json(path: Path, content: object) -> None:
    update_bytes(path, _json(content))


def _json(content: object) -> bytes:
    return (json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n").encode()
