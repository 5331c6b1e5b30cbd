"""tirc's files: versioned JSON, written atomically and never trusted on reading."""

import contextlib
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeAlias, TypeVar

from .._data import limits
from .migrations import VERSION, Document, migrated

FilePath: TypeAlias = str | os.PathLike[str]
Content = TypeVar("Content")


def write(path: FilePath, kind: str, content: Document) -> None:
    """Writes a document of this kind, so that a reader finds the old file or the new one.

    That holds whenever the writer dies, since a finished draft is renamed into place.
    """
    path = Path(path).resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    document = {"format": kind, "version": VERSION, **content}
    text = json.dumps(document, allow_nan=False, separators=(",", ":"))
    if len(text) > limits.FILE_BYTES:
        raise ValueError(f"{path} would exceed the limit of {limits.FILE_BYTES:,} bytes")
    prefix = f".tirc-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}-"
    draft = path.with_name(f"{prefix}{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        _sync_folder(path.parent)
    except FileNotFoundError:
        if not path.exists():  # or else another writer's file has just taken the place of this one
            raise
    finally:
        draft.unlink(missing_ok=True)
    for left_over in path.parent.glob(f"{prefix}*.tmp"):  # by a writer that was killed
        with contextlib.suppress(OSError):
            left_over.unlink()


def _sync_folder(folder: Path) -> None:
    """Makes a new name in this folder survive a power cut, where the system can do that."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def read(path: FilePath, readers: Mapping[str, Callable[[Document], Content]]) -> Content:
    """Hands the document to the reader for its kind, which checks every value that it takes."""
    path = Path(path)
    if path.stat().st_size > limits.FILE_BYTES:
        raise ValueError(f"{path} is larger than the limit of {limits.FILE_BYTES:,} bytes")
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{path} is not valid JSON, so it is truncated or not a tirc file: {error}"
        ) from error
    kind = document.get("format") if isinstance(document, dict) else None
    if not (isinstance(kind, str) and kind in readers):
        raise ValueError(
            f"{path} is not a tirc file of the format {' or '.join(readers)}: "
            f"its format is {kind!r:.60}"
        )
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, from a newer tirc; "
            f"this one reads up to version {VERSION}"
        )
    try:
        limits.whole_number("version", version, 1, VERSION)
        return readers[kind](migrated(document))
    except KeyError as error:
        raise ValueError(f"{path} is damaged: the field {error} is missing") from error
    except (ValueError, TypeError, OverflowError, AttributeError, IndexError) as error:
        raise ValueError(f"{path} is damaged: {error}") from error
