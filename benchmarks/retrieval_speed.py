"""Time indexing and search in scratchnet, Tantivy and bm25s.

Every measurement is a process of its own, and the systems take turns. All get the same stop
words, Snowball stems and cores, start from the same JSON file, and store the passages' text.
"""

import json
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scratchnet.config.retrieval import RetrievalConfig
from scratchnet.cores import core_count
from scratchnet.text.tokens import STOP_WORDS

TOP = 100
CONFIG = RetrievalConfig(top_k=TOP)
Search = Callable[[list[str]], object]


class Scratchnet:
    def index(self, corpus: Path, folder: Path) -> None:
        from scratchnet.data.corpus import Corpus
        from scratchnet.retrieval.indexing import build_index
        from scratchnet.text.stems import Tokenizer

        build_index(Corpus(corpus), Tokenizer(), folder)

    def open(self, folder: Path) -> Search:
        from scratchnet.retrieval.searcher import Searcher
        from scratchnet.store.indexes import load_index

        return Searcher(load_index(folder), CONFIG).best_for_all


class Tantivy:
    def __init__(self) -> None:
        import tantivy

        self.lib, builder = tantivy, tantivy.SchemaBuilder()
        builder.add_text_field("id", stored=True, tokenizer_name="raw")
        builder.add_text_field("text", stored=True, tokenizer_name="stems", index_option="freq")
        self.schema = builder.build()
        self.tokenizer = (
            tantivy.TextTokenizerBuilder(tantivy.Tokenizer.simple())
            .filter(tantivy.Filter.lowercase())
            .filter(tantivy.Filter.custom_stopword(sorted(STOP_WORDS)))
            .filter(tantivy.Filter.stemmer("english"))
            .build()
        )

    def index(self, corpus: Path, folder: Path) -> None:
        folder.mkdir()
        index = self.lib.Index(self.schema, path=str(folder))
        index.register_tokenizer("stems", self.tokenizer)
        writer = index.writer(heap_size=256_000_000, num_threads=min(core_count(), 8))
        for id, text in json.loads(corpus.read_text("utf-8")).items():
            writer.add_document(self.lib.Document(id=id, text=text))
        writer.commit()
        writer.wait_merging_threads()

    def open(self, folder: Path) -> Search:
        searcher, query = self.lib.Index.open(str(folder)).searcher(), self.lib.Query

        def one(claim: str) -> object:
            terms = [
                query.term_query(self.schema, "text", t, "freq")
                for t in self.tokenizer.analyze(claim)
            ]
            either = query.boolean_query([(self.lib.Occur.Should, term) for term in terms])
            return searcher.search(either, TOP, count=False)

        threads = ThreadPoolExecutor(core_count())
        return lambda claims: list(threads.map(one, claims))


class Bm25s:
    def __init__(self) -> None:
        sys.modules["jax"] = None  # type: ignore[assignment]  # else it starts JAX, at its own cost
        import bm25s
        import Stemmer

        self.lib = bm25s
        self.options = {
            "stopwords": sorted(STOP_WORDS),
            "stemmer": Stemmer.Stemmer("english"),
            "show_progress": False,
        }

    def index(self, corpus: Path, folder: Path) -> None:
        texts = list(json.loads(corpus.read_text("utf-8")).values())
        engine = self.lib.BM25(k1=CONFIG.k1, b=CONFIG.b, backend="numba")
        engine.index(self.lib.tokenize(texts, **self.options), show_progress=False)
        engine.save(folder, corpus=texts, show_progress=False)

    def open(self, folder: Path) -> Search:
        engine = self.lib.BM25.load(folder)
        return lambda claims: engine.retrieve(
            self.lib.tokenize(claims, **self.options),
            k=TOP,
            n_threads=core_count(),
            show_progress=False,
        )


SYSTEMS = {"scratchnet": Scratchnet, "tantivy": Tantivy, "bm25s": Bm25s}


def peak_memory() -> float:
    """In GB, of this process and its workers, as if they peaked together."""
    from scratchnet.retrieval.indexing import worker_count

    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    largest_child = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return (own + worker_count() * largest_child) * 1024 / 1e9


def work(name: str, job: str, data: Path, folder: Path) -> dict[str, float]:
    if job == "index":
        shutil.rmtree(folder, ignore_errors=True)
        start = time.perf_counter()
        SYSTEMS[name]().index(data / "evidence.json", folder)
        return {"index, s": time.perf_counter() - start, "index, GB": peak_memory()}
    splits = (
        json.loads((data / f"{split}-claims.json").read_bytes()) for split in ("train", "dev")
    )
    claims = [claim["claim_text"] for split in splits for claim in split.values()]
    search = SYSTEMS[name]().open(folder)
    # Two passes compile, start any workers and page the index in. Their texts differ by spaces,
    # because a searcher remembers its answer to a text.
    for spaces in (" ", "  "):
        search([claim + spaces for claim in claims])
    start = time.perf_counter()
    search(claims)
    return {"search, ms a claim": (time.perf_counter() - start) / len(claims) * 1e3}


def main(data: Path, /, rounds: int = 3, systems: tuple[str, ...] = tuple(SYSTEMS)) -> None:
    """Print medians over `rounds`. The data folder must hold an unpacked evidence.json."""
    results: dict[str, dict[str, list[float]]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for job in ["index", "search"] * rounds:
            for name in systems:
                command = [sys.executable, __file__, name, job, data, Path(scratch, name)]
                output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
                for measure, value in json.loads(output.splitlines()[-1]).items():
                    results.setdefault(measure, {}).setdefault(name, []).append(value)
    for measure, by_system in results.items():
        for name, values in by_system.items():
            print(
                f"{measure}: {name}: {statistics.median(values):.2f}",
                f"({min(values):.2f} to {max(values):.2f})",
            )


if __name__ == "__main__":  # one measurement, for `main`
    print(json.dumps(work(*sys.argv[1:3], *map(Path, sys.argv[3:]))))
