"""A data set: a corpus and named splits of claims."""

import copy
import functools
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from scratchnet.data.claims import as_claims
from scratchnet.data.corpus import Corpus
from scratchnet.data.records import Claim
from scratchnet.messages import ScratchnetError, some, spelled_out, suggest
from scratchnet.progress import log

SYNTHETIC = "synthetic"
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
            By default it is `given` where each claim's row holds its evidence.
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
        self.stated_evidence, self.also = evidence, also
        self.unlabelled = tuple(map(_as_corpus, unlabelled))
        self.source, self.files = source, tuple(files)
        self._splits = dict(splits)
        self.is_scored_whole = False
        self.has_named_corpus = False  # so that `load_dataset` needs it beside `source`
        self.single_table: Sequence[Claim] = ()  # every row, if the splits were cut from one table

    def __repr__(self) -> str:
        lines = [f"Dataset of {self.source}" if self.source else "Dataset"]
        try:
            lines += [f"  {name}: {_described(self.split(name))}" for name in self.split_names]
            size = self.corpus.passages_in_memory
            corpus = self.corpus if self.corpus.path else f"{size:,} passages"
            lines += [f"  corpus: {corpus}", f"  scored on {self.evidence} evidence"]
        except ScratchnetError as error:
            lines.append(f"  {error}")
        if self.also or self.unlabelled:
            lines.append(f"  also: {len(self.also)}, unlabelled: {len(self.unlabelled)}")
        return "\n".join(map(spelled_out, lines))

    @property
    def also(self) -> tuple["Dataset", ...]:
        return self._also

    @also.setter
    def also(self, others: Sequence["Dataset"]) -> None:
        """Further data is never scored, so a single table keeps no rows back."""
        self._also = tuple(
            other.with_splits({"train": other.single_table}) if other.single_table else other
            for other in others
        )

    @functools.cached_property
    def training_corpus(self) -> Corpus:
        """What may be learned from. A single table's corpus holds its dev rows' passages too."""
        if self.has_named_corpus or len(self.single_table) <= len(train := self.split("train")):
            return self.corpus
        return given_passages(train)

    def with_splits(self, splits: Mapping[str, Sequence[Claim] | Loader]) -> "Dataset":
        """A copy that has these splits in place of its own."""
        data = copy.copy(self)
        data._splits = dict(splits)
        return data

    def scored_whole(self) -> "Dataset":
        """This single table with the further split `all`, which is then its default."""
        data = self.with_splits(self._splits | {"all": self.single_table})
        data.is_scored_whole = True
        return data

    @property
    def default_split(self) -> str:
        if self.is_scored_whole:
            return "all"
        return "test" if "test" in self._splits and "dev" not in self._splits else "dev"

    @property
    def evidence(self) -> EvidenceSource:
        """What a result on this data means, unless something else is asked for."""
        must_look = self._splits and not self.stated_evidence
        claims = self.split(self.split_names[0]) if must_look else []
        return evidence_for(claims, self.stated_evidence)

    @evidence.setter
    def evidence(self, evidence: EvidenceSource) -> None:
        self.stated_evidence = evidence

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


def _described(claims: Sequence[Claim]) -> str:
    counts = Counter(claim.label for claim in claims if claim.label).most_common()
    labels = some([f"{count:,} {label}" for label, count in counts], 5)
    return f"{len(claims):,} claims ({labels or 'no labels'})"


def evidence_for(claims: Sequence[Claim], *asked: str | None) -> EvidenceSource:
    """The one rule for whether these claims are judged on given or on retrieved evidence.

    The first of `asked` that is not None decides. Otherwise, claims whose rows hold their evidence
    are judged by it, and all others by what is retrieved.
    """
    # Passages with stances of their own, as in CLIMATE-FEVER, are only candidates.
    holds_it = any(c.passages for c in claims) and not any(c.stances for c in claims)
    choice = next(filter(None, asked), "given" if holds_it else "retrieved")
    if choice not in ("retrieved", "given"):
        raise ScratchnetError(f"evidence must be retrieved or given, not {choice!r}.")
    return "given" if choice == "given" else "retrieved"


def stated_by(data: Dataset | None) -> EvidenceSource | None:
    return data.stated_evidence if data else None


def _as_corpus(source: Corpus | str | os.PathLike[str] | Mapping[str, str]) -> Corpus:
    return source if isinstance(source, Corpus) else Corpus(source)


def choose_split(data: Dataset, asked: str | None) -> str:
    if not asked and data.default_split == "dev" and {"dev", "test"} <= set(data.split_names):
        log.info("Taking the dev split; --split test takes the other")
    return asked or data.default_split


def given_passages(claims: Sequence[Claim]) -> Corpus:
    """A corpus of just the passages that these claims bring."""
    return Corpus(dict(sorted({passage for claim in claims for passage in claim.passages})))
