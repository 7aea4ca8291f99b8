"""Analyse a corpus's texts in worker processes, which take the batches in turn.

Each worker numbers keywords on its own, and writes its results to a temporary file. So no process
holds a large corpus's tokens, and a full pipe can't cause a deadlock.

These are plain subprocesses because indexing was slower with joblib's pool.
"""

import contextlib
import itertools
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from scratchnet.messages import ScratchnetError
from scratchnet.text.stems import Tokenizer
from scratchnet.text.store import Analysed, analyse, interleaved

DIED = "An indexing process died, perhaps out of memory or disk space."


def analyse_in_workers(
    batches: Iterable[Sequence[str]], tokenizer: Tokenizer, count: int, scratch: Path
) -> Iterator[Analysed]:
    """Run `analyse` in `count` child processes, with their temporary files in `scratch`."""
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile(dir=scratch)) for _ in range(count)]
        workers = [stack.enter_context(_worker(file)) for file in files]
        pipes = [worker.stdin for worker in workers if worker.stdin]
        messages = itertools.chain([tokenizer] * count, batches)
        for pipe, message in zip(itertools.cycle(pipes), messages):
            try:
                pickle.dump(message, pipe)
                pipe.flush()
            except OSError:
                raise ScratchnetError(DIED) from None
        for pipe in pipes:
            pipe.close()
        if any(worker.wait() for worker in workers):
            raise ScratchnetError(DIED)
        for file in files:
            file.seek(0)
        yield from interleaved(list(map(_unpickled, files)), len(tokenizer.stop_words))


@contextlib.contextmanager
def _worker(output: IO[bytes]) -> Iterator["subprocess.Popen[bytes]"]:
    """Run this module, which unpickles a tokenizer and then batches from its standard input."""
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=output,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,  # Ctrl-C is for the parent to handle
    )
    assert worker.stdin
    with contextlib.suppress(ImportError, AttributeError, OSError):
        import fcntl  # on Linux, a longer pipe keeps each side from waiting for the other

        fcntl.fcntl(worker.stdin, fcntl.F_SETPIPE_SZ, 2**20)
    try:
        yield worker
    finally:
        worker.kill()
        with contextlib.suppress(OSError):
            worker.stdin.close()
        worker.wait()


def _unpickled(stream: IO[bytes]) -> Iterator[Any]:
    """The stream's objects, up to any that is damaged. `build_index` notices missing ones."""
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(stream)


if __name__ == "__main__":
    received = _unpickled(sys.stdin.buffer)
    if tokenizer := next(received, None):  # none comes if the parent was killed
        for analysed in analyse(received, tokenizer):
            pickle.dump(analysed, sys.stdout.buffer, 5)
    sys.stdout.flush()
    os._exit(0)  # freeing millions of words one by one would keep the parent waiting
