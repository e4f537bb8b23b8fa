"""The search for warnings. It can take seconds, so it has a process that can be stopped."""

import asyncio
import json
import subprocess
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from lsprotocol import types

from rewardlang.lsp.diagnostics import CONVERTER, shown
from rewardlang.lsp.document import Document
from rewardlang.syntax.diagnostics import Diagnostic

# A search that is no longer wanted may run on for about as long as a new process takes to start.
_GRACE_SECONDS = 2
_FAILED = Diagnostic(
    "incomplete",
    "the search for warnings failed",
    hint="`rewardlang check` on this file shows why",
    severity="warning",
)


class Linter:
    """One search at a time. One that is cancelled while it waits never starts."""

    def __init__(self, command: list[str]) -> None:
        self._command = command
        self._queue = ThreadPoolExecutor(1)
        self._process: subprocess.Popen[bytes] | None = None

    async def warnings(self, document: Document) -> list[types.Diagnostic]:
        request = [document.uri, str(document.path), document.text, document.encoding]
        job = self._queue.submit(self._ask, json.dumps(request).encode() + b"\n")
        try:
            answer = await asyncio.wrap_future(job)
        except asyncio.CancelledError:
            asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._stop, job)
            raise
        if not answer.endswith(b"\n"):
            return [shown(document, _FAILED)]
        return CONVERTER.structure(json.loads(answer), list[types.Diagnostic])

    def close(self) -> None:
        self._queue.shutdown(wait=False, cancel_futures=True)
        self._kill()

    def _ask(self, request: bytes) -> bytes:
        if self._process is None or self._process.poll() is not None:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(self._command, stdin=pipe, stdout=pipe)
        process, answer = self._process, b""
        assert process.stdin is not None
        assert process.stdout is not None
        with suppress(OSError):
            process.stdin.write(request)
            process.stdin.flush()
            answer = process.stdout.readline()
        if not answer.endswith(b"\n"):
            self._kill()
        return answer

    def _stop(self, job: Future[bytes]) -> None:
        if job.running():
            self._kill()

    def _kill(self) -> None:
        if process := self._process:
            process.kill()
            process.wait()


def serve(requests: BinaryIO, answers: BinaryIO) -> None:
    """The other process: a line of JSON for each line, until the server is gone."""
    from rewardlang.checking import check
    from rewardlang.spec import Spec
    from rewardlang.variants.edits import placed_in

    for line in requests:
        uri, path, text, encoding = json.loads(line)
        document = Document(uri, Path(path), text, encoding)
        if not (found := document.survey().errors):
            checked = document.survey().checked()
            # An error here is in the text that an ablation makes.
            found = [
                placed_in(checked, each) if each.severity == "error" else each
                for each in check(Spec(checked))
            ]
        answer = CONVERTER.unstructure([shown(document, each) for each in found])
        answers.write(json.dumps(answer).encode() + b"\n")
        answers.flush()
