"""The ways in which a saved model can be bad."""

from collections.abc import Iterator
from contextlib import contextmanager


class BadModelError(ValueError):
    """Its message completes a sentence about the model's source; see `naming_source`."""


def truncated(detail: str) -> BadModelError:
    return BadModelError(f"is truncated: {detail}")


def corrupted(detail: str) -> BadModelError:
    return BadModelError(f"is corrupted: {detail}")


def inconsistent(detail: str) -> BadModelError:
    return BadModelError(f"is inconsistent: {detail}")


def require(condition: object, detail: str) -> None:
    if not condition:
        raise inconsistent(detail)


@contextmanager
def naming_source(source: object) -> Iterator[None]:
    """Names the source in the block's faults."""
    try:
        yield
    except BadModelError as fault:
        raise ValueError(f"{source} {fault}.") from None
