"""Writes a file whole or not at all."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]

STANDARD_OUTPUT = 1


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a new file, which takes the place and permissions of `path` if the block succeeds.

    A device or a pipe has no contents to lose, and is written directly.
    """
    try:
        if _is_standard_output(path):
            with open(STANDARD_OUTPUT, "wb", closefd=False) as file:
                yield file
        elif os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as file:
                yield file
        else:
            yield from _through_draft(Path(os.path.realpath(path)))
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # not the draft's


def _is_standard_output(path: FilePath) -> bool:
    with suppress(OSError):
        return os.path.samestat(os.stat(path), os.fstat(STANDARD_OUTPUT))
    return False


def _through_draft(target: Path) -> Iterator[BinaryIO]:
    if target.exists() and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    draft = target.with_name(f".widemargin-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            with suppress(OSError):  # no old file, or a file system without permissions
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
