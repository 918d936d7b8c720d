"""Writes a file whole or not at all."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]

STANDARD_OUTPUT = 1


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a new file, which takes the place, owner and mode of `path` if the block succeeds.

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
            yield from _through_draft(os.path.realpath(path))
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # not the draft's


def _is_standard_output(path: FilePath) -> bool:
    with suppress(OSError):
        return os.path.samestat(os.stat(path), os.fstat(STANDARD_OUTPUT))
    return False


def _through_draft(target: str) -> Iterator[BinaryIO]:
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    draft = os.path.join(os.path.dirname(target), f".widemargin-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if sys.platform != "win32" and os.path.exists(target):
                _inherit(file.fileno(), os.stat(target))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def _inherit(descriptor: int, old: os.stat_result) -> None:
    """As far as is allowed: only root may give a file away, and some file systems have no modes."""
    for owner, group in (-1, old.st_gid), (old.st_uid, -1):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    with suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
