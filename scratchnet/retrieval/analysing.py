"""Analyse a corpus's texts in worker processes, which take the batches in turn.

A worker keeps one vocabulary throughout, which a pool's would not. It writes to a temporary file,
so that nobody holds a large corpus's tokens and no pipe can fill up in both directions.
"""

import contextlib
import itertools
import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

from scratchnet.messages import ScratchnetError
from scratchnet.text.stems import Tokenizer
from scratchnet.text.store import Analysed, analyse, interleaved

DIED = "An indexing process died, perhaps out of memory or disk space."


def analyse_in_workers(
    batches: Iterable[Sequence[str]], tokenizer: Tokenizer, count: int, scratch: Path
) -> Iterator[Analysed]:
    """What `analyse` gives, from `count` child processes whose files lie in `scratch`."""
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile(dir=scratch)) for _ in range(count)]
        workers = [stack.enter_context(_worker(tokenizer, file)) for file in files]
        pipes = [worker.stdin for worker in workers if worker.stdin]
        for pipe, batch in zip(itertools.cycle(pipes), batches):
            try:
                pickle.dump(batch, pipe)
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
def _worker(tokenizer: Tokenizer, output: IO[bytes]) -> Iterator["subprocess.Popen[bytes]"]:
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, json.dumps(asdict(tokenizer))],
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
    """Up to the first that is cut off or damaged. The indexer counts what arrives."""
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(stream)


if __name__ == "__main__":
    stemming = Tokenizer(**json.loads(sys.argv[1]))
    for analysed in analyse(_unpickled(sys.stdin.buffer), stemming):
        pickle.dump(analysed, sys.stdout.buffer, 5)
    sys.stdout.flush()
    os._exit(0)  # freeing millions of words one by one would keep the parent waiting
