"""All that is learned without labels, as one object that the ranker and the verdict share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from scratchnet.config.parts import ModelConfig, TrainingConfig, VectorsConfig
from scratchnet.config.presets import Config
from scratchnet.data.dataset import Dataset
from scratchnet.data.records import Claim, Pair
from scratchnet.learned import Learned
from scratchnet.once import Once
from scratchnet.progress import log
from scratchnet.retrieval.index import Index, cached_index
from scratchnet.retrieval.searcher import Searcher
from scratchnet.retrieval.vectors import StemVectors, stem_vectors, with_stem_vectors
from scratchnet.text.layout import Layout, Vocabulary

if TYPE_CHECKING:
    from scratchnet.models.classifier import PooledEncoder
    from scratchnet.networks import Blueprint

TOO_LITTLE_ENGLISH = (
    "The corpus has too little English to generate contrasts from. Add text with --unlabelled, or "
    "give --start-from a run that learned contrasts from a larger corpus, or a `reader`."
)
_CORPUS_SHARE = 0.75  # of a vocabulary that masked stems train; the training texts add the rest


class Unlabelled:
    """Vocabularies, stem vectors, contrasts and first weights. Each is made on request.

    Args:
        further: The indexes of more corpora, besides the one that is searched.
        claims: The training claims' texts, which `vectors.nearby` looks around.
        teacher: The part of the searched corpus that may be learned from, if not all of it.
    """

    def __init__(
        self,
        searcher: Searcher,
        config: VectorsConfig,
        further: Sequence[Index] = (),
        claims: Sequence[str] = (),
        teacher: Searcher | None = None,
    ) -> None:
        self.searcher, self.config, self._claims = searcher, config, claims
        self.teacher = teacher or searcher
        self.indexes = [self.teacher.index, *further]
        self._vectors: StemVectors | None = None
        self._contrasts: tuple[tuple[int, ...], list[Pair]] = (), []

    @property
    def vectors(self) -> StemVectors:
        if self._vectors is None:
            self._vectors = stem_vectors(self.teacher.bm25, self.config, self._claims)
        return self._vectors

    def contrasts(self, count: int, seed: int, version: int) -> list[Pair]:
        from scratchnet.unlabelled.contrasts import cached_contrasts

        if count and self._contrasts[0] != (count, seed, version):  # a study asks in each fold
            pairs = cached_contrasts(self.indexes, count, seed, version)
            self._contrasts = (count, seed, version), pairs
            if not pairs:
                log.info(TOO_LITTLE_ENGLISH)
        return self._contrasts[1] if count else []

    def learned(self) -> Learned:
        """What prediction needs of it. The rest lives on in the networks."""
        return Learned.of({"vectors": self.vectors.learned()})

    def restore(self, learned: Learned) -> None:
        if learned.weights:
            self._vectors = StemVectors.restore(learned.part("vectors"))

    def vocabulary(
        self, layout: Layout, texts: Iterable[str], model: ModelConfig, training: TrainingConfig
    ) -> Vocabulary:
        """The commonest stems of `texts`; after the corpus's, if masked stems are to be trained."""
        start = Vocabulary.empty(model.hashed_stems)
        if training.masked_budget:
            start = self._corpus_vocabulary(layout, model)
        config = layout.config
        counts = layout.count_stems(texts)
        return start.extended(counts, min_count=config.min_count, size=config.vocabulary_size)

    def first_networks(
        self, blueprint: "Blueprint", training: TrainingConfig, seeds: Sequence[int], seed: int
    ) -> "list[PooledEncoder]":
        """A network for each of `seeds`, with what the corpus can teach it. `seed` is the run's."""
        from scratchnet.networks import learned_by

        networks = [blueprint.new(of_member) for of_member in seeds]
        if blueprint.model.embeddings == "corpus":
            networks = [self._with_vectors(network, blueprint) for network in networks]
        if training.masked_budget:
            taught = learned_by(self._masked_encoder(blueprint, training, seed))
            networks = [_overlaid(network, taught) for network in networks]
        return networks

    def _masked_encoder(
        self, blueprint: "Blueprint", training: TrainingConfig, seed: int
    ) -> "PooledEncoder":
        """It knows the corpora alone, so every fold of a study finds it in the cache."""
        from scratchnet.unlabelled.masked import train_masked

        vocabulary = self._corpus_vocabulary(blueprint.layout, blueprint.model)
        model = replace(blueprint.model, stem_dropout=0.0, aliases=0.0)
        bare = replace(blueprint, model=model, vocabulary=vocabulary, classes=None)
        start = bare.new(seed)
        if model.embeddings == "corpus":
            start = self._with_vectors(start, bare)
        return train_masked(start, bare, self.indexes, training, seed)

    def _corpus_vocabulary(self, layout: Layout, model: ModelConfig) -> Vocabulary:
        size, counts = int(_CORPUS_SHARE * layout.config.vocabulary_size), Counter[str]()
        for index in self.indexes:
            uses = index.tokens.uses()
            for id in np.argsort(-uses, kind="stable")[:size].tolist():
                counts[index.tokens.stem(id, index.tokenizer)] += int(uses[id])
        empty = Vocabulary.empty(model.hashed_stems)
        return empty.extended(counts, min_count=layout.config.min_count, size=size)

    def _with_vectors(self, network: "PooledEncoder", blueprint: "Blueprint") -> "PooledEncoder":
        from scratchnet.models.classifier import stem_embedding

        if embedding := stem_embedding(network):
            table = embedding.tokens.embedding
            stems = blueprint.vocabulary.stems
            table.set_value(with_stem_vectors(np.asarray(table.get_value()), stems, self.vectors))
        return network


def unlabelled_of(data: Dataset, claims: Sequence[Claim], config: Config, once: Once) -> Unlabelled:
    """Index the corpora. All else is learned when it is first asked for."""
    index = once(lambda: cached_index(data.corpus, config.text), "index")
    further = once(lambda: [cached_index(c, config.text) for c in data.unlabelled], "further")
    searcher = once(lambda: Searcher(index, config.retrieval), "searcher", config.retrieval)
    teacher = searcher
    if (taught := data.training_corpus) is not data.corpus:
        teacher = once(
            lambda: Searcher(cached_index(taught, config.text), config.retrieval),
            "teacher",
            config.retrieval,
            taught.key,
        )
    near = tuple(claim.text for claim in claims) if config.vectors.nearby else ()
    return once(
        lambda: Unlabelled(searcher, config.vectors, further, near, teacher),
        "unlabelled",
        teacher,
        config.vectors,
        near,
    )


def _overlaid(network: "PooledEncoder", taught: Learned) -> "PooledEncoder":
    """The network with the taught weights. Its head and its further stems keep their own."""
    from scratchnet.networks import learned_by, with_weights

    weights = {name: array.copy() for name, array in learned_by(network).weights.items()}
    for name, array in taught.weights.items():
        corner = tuple(slice(size) for size in array.shape)
        weights[name][corner] = array
    return with_weights(network, weights)
