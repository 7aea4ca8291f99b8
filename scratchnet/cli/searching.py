"""index and search."""

from pathlib import Path

from scratchnet import storage
from scratchnet.cli.common import NO_CHANGES, Changes, changed
from scratchnet.cli.display import print_json, print_passages, say
from scratchnet.config import Config
from scratchnet.data.claims import read_claims
from scratchnet.data.dataset import load_corpus, load_dataset
from scratchnet.data.predictions import check_output, write_predictions
from scratchnet.data.records import Claim, Prediction
from scratchnet.errors import ScratchnetError, some, warn
from scratchnet.retrieval.index import Index
from scratchnet.retrieval.indexing import build_index
from scratchnet.retrieval.retriever import Retriever
from scratchnet.retrieval.search import Searcher


def index(
    corpus: Path, /, *, out: Path, overwrite: bool = False, changes: Changes = NO_CHANGES
) -> None:
    """Index a corpus. --text.stemmer chooses the stemmer.

    Args:
        corpus: JSON, JSONL, a table or one passage a line; or a data set.
        out: The index's folder.
        overwrite: Replace an existing index.
    """
    config = changed(Config(), changes, "text")
    storage.check_target(out, overwrite=overwrite, kind="index")
    passages = build_index(load_corpus(corpus), config.text, out)
    say(f"Indexed {passages:,} passages into {out}.")


def search(
    index: Path,
    text: str | None = None,
    /,
    *,
    claims: Path | None = None,
    split: str | None = None,
    out: Path | None = None,
    top_k: int = 5,
    json: bool = False,
    overwrite: bool = False,
    changes: Changes = NO_CHANGES,
) -> None:
    """Find the best passages for a text or a file of claims. Takes any --retrieval.KEY VALUE.

    Args:
        index: From `scratchnet index`.
        text: What to search for.
        claims: A file of claims, or a data set's folder, to search for instead.
        split: With a folder: which claims. By default dev, else test.
        out: With --claims: a .json, .jsonl, .csv, .tsv or .trec file.
        top_k: Passages for each claim.
        json: Print JSON.
        overwrite: Replace the output file.
    """
    config = changed(Config(), {"retrieval.top_k": str(top_k), **changes}, "retrieval", "data")
    if bool(text and text.strip()) == bool(claims) or (claims and not out):
        raise ScratchnetError(
            'Give either a "text" that is not empty, or --claims FILE --out FILE.'
        )
    if out:
        check_output(out, overwrite=overwrite)
    if claims is None:
        queries = [Claim("query", str(text))]
    elif claims.is_dir():
        queries = load_dataset(claims, config.data).split(split)
    else:
        queries = read_claims(claims, config.data, fields="text")
    opened = Index(index)
    results = rank(Retriever(Searcher(opened, config.retrieval)), queries)
    if out:
        write_predictions(out, results)
        say(f"Wrote the passages of {len(results):,} claims to {out}.")
    elif json:
        print_json(results[0].evidence)
    else:
        print_passages(results[0].evidence, str(text), opened.analyzer)


def rank(retriever: Retriever, claims: list[Claim]) -> list[Prediction]:
    found = zip(claims, retriever.passages(claims, "retrieved"), strict=True)
    results = [Prediction(claim.id, claim.text, None, passages) for claim, passages in found]
    if empty := [result.id for result in results if not result.evidence]:
        warn(f"No word is in the corpus for {some(empty)}.")
    return results
