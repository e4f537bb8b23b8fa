"""One line saying what to install, when an optional dependency is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def requiring(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as failure:
        message = f"this needs {failure.name}: install rewardlang's `{extra}` extra"
        raise ModuleNotFoundError(
            f'{message}, with `pip install ".[{extra}]"` in a clone'
        ) from None
