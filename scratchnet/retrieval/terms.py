"""Turn a stream of passages into term ids, here or in a second process.

This is half of the work of indexing. Reading and storing the passages is the other half, so on
a large corpus the two run side by side.
"""

import array
import contextlib
import os
import pickle
import signal
import struct
import subprocess
import sys
from collections.abc import Iterable
from typing import NamedTuple

from scratchnet.errors import ScratchnetError
from scratchnet.text.stems import Analyzer, TextConfig
from scratchnet.text.stop_words import STOP_WORDS
from scratchnet.text.tokens import split_words

_MOST_CHUNKS = 3_000_000  # bounds the memory of the cache
_pack = struct.Struct("=i").pack


class Analysed(NamedTuple):
    ids: bytearray  # every passage's term ids in a row, as int32
    sizes: array.array  # how many of those bytes each passage has
    terms: list[str]


class _TermIds(dict[str, bytes]):
    """Maps text between two spaces to its packed term ids, analysing each such chunk only once."""

    def __init__(self, analyzer: Analyzer) -> None:
        self.stem = analyzer.stem
        self.terms: dict[str, bytes] = {}

    def __missing__(self, chunk: str) -> bytes:
        if len(self) > _MOST_CHUNKS:
            self.clear()
        packed = b""
        if (bare := chunk.strip(".,;:!?()\"'")) != chunk:  # "ice," is most likely known as "ice"
            packed = self[bare]
        else:
            for word in split_words(chunk):
                if word not in STOP_WORDS:
                    packed += self.terms.setdefault(self.stem(word), _pack(len(self.terms)))
        self[chunk] = packed
        return packed


def analyse(passages: Iterable[str], config: TextConfig) -> Analysed:
    """The keywords of passages that are already normalised."""
    term_ids, ids, sizes = _TermIds(Analyzer(config)), bytearray(), array.array("i")
    lookup = term_ids.__getitem__
    for passage in passages:
        ids += (packed := b"".join(map(lookup, passage.split())))
        sizes.append(len(packed))
    return Analysed(ids, sizes, list(term_ids.terms))


def analyse_in_worker(passages: Iterable[str], config: TextConfig) -> Analysed:
    """`analyse` in a child process, which is fed one passage a line.

    It is a plain subprocess because `multiprocessing` would run the user's script again.
    """
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, config.stemmer],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C is for the parent to handle
        bufsize=2**16,
    )
    assert worker.stdin and worker.stdout
    with contextlib.suppress(ImportError, AttributeError, OSError):
        import fcntl  # on Linux, a longer pipe keeps each side from waiting for the other

        fcntl.fcntl(worker.stdin, fcntl.F_SETPIPE_SZ, 2**20)
    try:
        worker.stdin.writelines(f"{p.replace(chr(10), ' ')}\n".encode() for p in passages)
        worker.stdin.close()
        return Analysed(*pickle.load(worker.stdout))
    except (BrokenPipeError, EOFError, pickle.UnpicklingError):
        raise ScratchnetError("The indexing process died, perhaps out of memory.") from None
    finally:
        worker.kill()
        with contextlib.suppress(BrokenPipeError):
            worker.stdin.close()
        worker.stdout.close()
        worker.wait()


if __name__ == "__main__":
    if hasattr(signal, "SIGPIPE"):  # end quietly if the parent was killed
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    lines = open(0, encoding="utf-8", errors="replace", newline="\n")  # noqa: SIM115
    pickle.dump(
        tuple(analyse(lines, TextConfig().override({"stemmer": sys.argv[1]}))), sys.stdout.buffer, 5
    )
