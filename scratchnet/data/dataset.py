"""A data set: a corpus and named splits of claims, recognised from what is on disk."""

import logging
import os
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from scratchnet.config.data import DataConfig
from scratchnet.data.claims import as_claims, read_claims
from scratchnet.data.corpus import Corpus, data_files
from scratchnet.data.formats import hooks, synthetic
from scratchnet.data.labels import LABELS, identity, ordered
from scratchnet.data.records import Claim, Pair
from scratchnet.data.splits import twin_key
from scratchnet.files.cache import cache_dir, shipped
from scratchnet.files.manifests import file_hash
from scratchnet.files.reading import COMPRESSED, suffix
from scratchnet.files.records import as_frame
from scratchnet.files.tables import Column, has_columns
from scratchnet.messages import ScratchnetError, some, suggest, warn
from scratchnet.progress import log

SYNTHETIC = "synthetic"
_CLAIMS_WITH_EVIDENCE = {
    "text": Column(("claim", "claim_text"), required=True),
    "evidence": Column(("evidence", "evidences"), required=True),
}
Loader = Callable[[], Sequence[Claim]]
EvidenceSource = Literal["retrieved", "given"]


class Dataset:
    """Claims by split, and the corpus that their evidence ids point into.

    Args:
        corpus: A corpus file, passage texts by id, or a DataFrame or Hugging Face Dataset.
        splits: Claims by split name. A function is called only when its split is asked for,
            which is how training never reads dev.
        source: What `load_dataset` takes to find this data set again.
        files: The files that the training claims come from.
        evidence: What a result on this data means: `retrieved` evidence, or judging `given` pairs.
            By default it is `given` for claims from split tables, and else `retrieved`.
        also: Further data sets, whose training pairs teach the stances and are never scored.
        unlabelled: Further corpora, for masked stems and contrasts.
    """

    def __init__(
        self,
        corpus: Corpus | str | os.PathLike[str] | Mapping[str, str],
        splits: Mapping[str, Sequence[Claim] | Loader],
        *,
        source: str = "",
        files: Sequence[Path] = (),
        evidence: EvidenceSource | None = None,
        also: Sequence["Dataset"] = (),
        unlabelled: Sequence[Corpus | str | os.PathLike[str] | Mapping[str, str]] = (),
    ) -> None:
        self.corpus = _as_corpus(corpus)
        self.stated_evidence, self.also = evidence, tuple(also)
        self.unlabelled = tuple(map(_as_corpus, unlabelled))
        self.source, self.files = source, tuple(files)
        self._splits = dict(splits)

    @property
    def evidence(self) -> EvidenceSource:
        """What a result on this data means, unless something else is asked for."""
        must_look = self._splits and not self.stated_evidence
        return evidence_for(self.split(self.split_names[0]) if must_look else [], self)

    @evidence.setter
    def evidence(self, evidence: EvidenceSource) -> None:
        self.stated_evidence = evidence

    @property
    def default_split(self) -> str:
        return "test" if "test" in self._splits and "dev" not in self._splits else "dev"

    @property
    def split_names(self) -> list[str]:
        return list(self._splits)

    def split(self, name: str | None = None) -> list[Claim]:
        """The claims of a split. Without a name: dev, or test if there is no dev."""
        name = name or self.default_split
        if name not in self._splits:
            where = self.source or "The data set"
            raise ScratchnetError(f"{where} has no {name} split. {suggest(name, self._splits)}")
        claims = self._splits[name]
        self._splits[name] = loaded = claims() if callable(claims) else as_claims(claims, "any")
        return list(loaded)


def evidence_for(
    claims: Sequence[Claim], data: Dataset | None = None, asked: str | None = None
) -> EvidenceSource:
    """The one rule for whether a result on these claims rests on retrieved or given evidence.

    What the user `asked` for comes first, and then what the data set states. Otherwise claims
    from split tables are judged on their own passages, and all others on retrieved ones.
    """
    choice = asked or (data.stated_evidence if data else None)
    if choice is None:
        return "given" if any(claim.from_split_tables for claim in claims) else "retrieved"
    if choice not in ("retrieved", "given"):
        raise ScratchnetError(f"evidence must be retrieved or given, not {choice!r}.")
    return "given" if choice == "given" else "retrieved"


def _as_corpus(source: Corpus | str | os.PathLike[str] | Mapping[str, str]) -> Corpus:
    return source if isinstance(source, Corpus) else Corpus(source)


def load_dataset(
    source: Any = SYNTHETIC,
    config: DataConfig | None = None,
    *,
    also: Sequence[str | os.PathLike[str]] = (),
    unlabelled: Sequence[str | os.PathLike[str]] = (),
) -> Dataset:
    """Open a folder, one file, a name from the catalogue, or `synthetic`.

    A pandas DataFrame or a Hugging Face Dataset is read as one table, and a dict of them as splits.

    Args:
        also: Further data sets of labelled pairs, to train on too.
        unlabelled: Further corpora, to learn from without labels.
    """
    data = _open(source, config or DataConfig())
    data.also = tuple(_open(other, DataConfig()) for other in also)
    data.unlabelled = tuple(load_corpus(Path(corpus)) for corpus in unlabelled)
    return data


def _open(source: Any, config: DataConfig) -> Dataset:
    from scratchnet.data.formats.tables import dataset_of_frames  # it imports this module

    if frame := as_frame(source):
        return dataset_of_frames(frame, config)
    if isinstance(source, Mapping):
        frames = {name: frame for name, table in source.items() if (frame := as_frame(table))}
        return dataset_of_frames(frames, config)
    name, path = os.fspath(source), Path(source)
    if name == SYNTHETIC and isinstance(source, str):
        train, dev, corpus = synthetic.generate()
        return Dataset(corpus, {"train": train, "dev": dev}, source=SYNTHETIC)
    if path.exists():
        name = str(path.resolve())
    elif entry := catalogue().get(name):
        path = download(**entry)
    else:
        names = some([SYNTHETIC, *catalogue()])
        raise ScratchnetError(f"{name} does not exist. Give a folder, a file, or one of {names}.")
    for open_dataset in hooks("open_dataset"):
        if data := open_dataset(path, config):
            data.source = name
            return data  # type: ignore[no-any-return]
    raise ScratchnetError(
        f"{path} has no training claims that scratchnet recognises. A data folder holds "
        "train-claims.json, dev-claims.json and evidence.json (plain, .gz or .xz); or tables named "
        "train, dev and test; or FEVER's, SciFact's or BEIR's files. Or give one table."
    )


def all_training_claims(data: Dataset) -> list[Claim]:
    return [claim for own in (data, *data.also) for claim in own.split("train")]


def without_repeats(data: Dataset, of: Sequence[Claim]) -> Dataset:
    """The training split alone, less the claims that repeat one of `of`."""
    taken, train = {twin_key(claim.text) for claim in of}, data.split("train")
    new = [claim for claim in train if twin_key(claim.text) not in taken]
    if len(new) < len(train):
        log.info("%s: %d repeated claims are left out", data.source, len(train) - len(new))
    return Dataset(data.corpus, {"train": new}, source=data.source, files=data.files)


def further_pairs(data: Dataset, labels: Sequence[str]) -> list[Pair]:
    """The training pairs of `data.also`, with their labels spelled as `labels` spells them.

    One that repeats a training claim is left out, since that claim may be held out.
    """
    own = {twin_key(claim.text) for claim in data.split("train")} if data.also else set()
    spelled, pairs = {identity(label): label for label in labels}, []
    for other in data.also:
        found = list(_labelled_passages(other))
        if bare := sum(not claim.evidence for claim in other.split("train")):
            warn(f"{other.source}: {bare:,} claims have no gold passage, and give no further pair.")
        for _, _, label in found:
            spelled.setdefault(
                identity(label), identity(label) if identity(label) in LABELS else label
            )
        among = ordered(spelled[identity(label)] for _, _, label in found)
        if len(among) < 2 or set(among).isdisjoint(labels):
            raise ScratchnetError(
                f"{other.source or 'A further data set'} needs passages with two or more labels, "
                f"and one of {some(labels)}, but has {some(among) or 'none'}. Leave it out."
            )
        new = [
            Pair(claim, texts, spelled[identity(label)], among)
            for claim, texts, label in found
            if twin_key(claim) not in own
        ]
        log.info(
            "%s: %d further pairs, after %d that repeat a training claim",
            other.source,
            len(new),
            len(found) - len(new),
        )
        pairs += new
    return pairs


def _labelled_passages(data: Dataset) -> Iterator[tuple[str, tuple[str, ...], str]]:
    """A claim with its gold passages, or with each passage that has a label of its own."""
    claims = data.split("train")
    wanted = {id for claim in claims if not claim.passages for id in claim.evidence}
    corpus = {id: text for id, text in data.corpus if id in wanted} if wanted else {}
    for claim in claims:
        texts = dict(claim.passages) or corpus
        gold = tuple(texts[id] for id in claim.evidence if id in texts)
        for passage, stance in zip(claim.passages, claim.stances, strict=False):
            yield claim.text, (passage.text,), stance
        if gold and claim.label and not claim.stances:
            yield claim.text, gold, claim.label


def load_corpus(source: Path, config: DataConfig | None = None) -> Corpus:
    """A corpus file, or the corpus of any data set."""
    if source.is_file() and not has_columns(source, _CLAIMS_WITH_EVIDENCE):
        return Corpus(source, config)
    if source.is_dir() and source.resolve().name == "wiki-pages":
        return Corpus(source)
    if source.is_dir() and (file := find_file(source, "evidence", "corpus")):
        return Corpus(file, config)
    data = load_dataset(str(source), config)
    data.corpus.source = data.source
    return data.corpus


class Truth(NamedTuple):
    claims: list[Claim]
    name: str  # of the split, or of the file
    data: Dataset | None = None


def load_truth(source: Path | str, split: str | None, config: DataConfig) -> Truth:
    """The claims to score against: a whole file of claims or judgements, or a data set's split."""
    from scratchnet.data.formats import beir  # it imports this module

    if isinstance(source, str) or not source.is_file():
        data = load_dataset(str(source), config)
        name = choose_split(data, split)
        return Truth(data.split(name), name, data)
    if split:
        raise ScratchnetError(
            f"{source} is scored whole. For its {split} split, give it as --data."
        )
    claims = (
        beir.read_split(None, source)
        if beir.is_qrels(source)
        else read_claims(source, config, fields="all")
    )
    return Truth(claims, source.name)


def choose_split(data: Dataset, asked: str | None) -> str:
    if not asked and {"dev", "test"} <= set(data.split_names):
        log.info("Taking the dev split; --split test takes the other")
    return asked or data.default_split


def find_file(folder: Path, *stems: str) -> Path | None:
    """The file with one of these names. Of several, the plain one wins over a packed one."""
    for stem in stems:
        found = [file for file in data_files(folder) if _stem_of(file) == stem]
        if len({suffix(file) for file in found}) > 1:
            raise ScratchnetError(f"{folder} has {some([f.name for f in found])}. Keep only one.")
        if found:
            return found[0]
    return None


def _stem_of(file: Path) -> str:
    unpacked = file.with_suffix("") if file.suffix.lower() in COMPRESSED else file
    return unpacked.stem.lower().replace("_", "-")


_RETRIES = 2


def catalogue() -> dict[str, Any]:
    return tomllib.loads(shipped("data/catalogue.toml").read_text("utf-8"))


def download(*, url: str, sha256: str, file: str) -> Path:
    path = cache_dir() / "data" / file
    if path.is_file() and file_hash(path) == sha256:
        return path
    import pooch

    log.info("Downloading %s", url)
    pooch.get_logger().setLevel(logging.WARNING)
    by_hand = f"Download it yourself, check that its SHA-256 is {sha256}, and save it as {path}"
    if path.is_file():
        by_hand += " (the file that is there now has another hash)"
    try:
        registry, urls = {file: f"sha256:{sha256}"}, {file: url}
        store = pooch.Pooch(path.parent, "", registry, urls, retry_if_failed=_RETRIES)
        store.fetch(file, downloader=pooch.HTTPDownloader(timeout=30))
    except OSError as error:
        raise ScratchnetError(
            f"{url} can't be fetched ({type(error).__name__}). {by_hand}."
        ) from None
    except ValueError:
        raise ScratchnetError(f"{url} sent a file with the wrong hash. {by_hand}.") from None
    return path
