"""Where an unfinished run keeps its latest checkpoint: in the result folder, or on a cluster."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from rewardlang.files import write_all


class Checkpoint(Protocol):
    def read(self) -> bytes | None: ...

    def write(self, content: bytes) -> None: ...


class FileCheckpoint(NamedTuple):
    path: Path

    def read(self) -> bytes | None:
        with suppress(FileNotFoundError):
            return self.path.read_bytes()
        return None

    def write(self, content: bytes) -> None:
        write_all({self.path: content})

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)


class ClusterCheckpoint(NamedTuple):
    """Held by the scheduler, so a run whose worker dies goes on elsewhere with no shared disk.

    `news` is a queue that tells the client which run has a checkpoint to copy to its folder.
    """

    run_id: str
    variable: Any
    news: Any

    def read(self) -> bytes | None:
        return bytes(self.variable.get()) or None

    def write(self, content: bytes) -> None:
        self.variable.set(content)
        self.news.put(self.run_id)
