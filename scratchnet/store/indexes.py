"""Open an index that any release stored."""

import contextlib
from pathlib import Path

from scratchnet.data.files.cache import cache_dir, repeat_warnings
from scratchnet.data.files.manifests import opening, peek, read_manifest
from scratchnet.messages import ScratchnetError
from scratchnet.retrieval.index import Index
from scratchnet.store.migrations import upgraded_index
from scratchnet.text.stems import Tokenizer


def load_index(folder: Path, *, quietly: bool = False) -> Index:
    with opening(folder):
        kind, manifest = upgraded_index(read_manifest(folder, "index"))
    return kind(folder, manifest, quietly=quietly)


def surviving_index(corpus_hash: str, content_hash: str, tokenizer: Tokenizer) -> Index | None:
    """An index of these very passages that is still in the cache."""
    for folder in sorted((cache_dir() / "indexes").glob("[!.]*")):
        if (manifest := peek(folder)).get("corpus_sha256") == corpus_hash:
            with contextlib.suppress(ScratchnetError):
                index = load_index(folder, quietly=True)
                if (index.tokenizer, index.content_hash) == (tokenizer, content_hash):
                    repeat_warnings(manifest)
                    return index
    return None
