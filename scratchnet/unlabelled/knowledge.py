"""All that is learned without labels, as one object that the ranker and the verdict share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from scratchnet.config.networks import TrainingConfig
from scratchnet.config.presets import Config
from scratchnet.config.retrieval import VectorsConfig
from scratchnet.data.dataset import Dataset
from scratchnet.data.records import Claim, Pair
from scratchnet.inputs import count_stems
from scratchnet.learned import Learned
from scratchnet.nn.vocabulary import Vocabulary
from scratchnet.once import Once
from scratchnet.progress import log
from scratchnet.retrieval.index import Index, cached_index
from scratchnet.retrieval.searcher import Searcher
from scratchnet.retrieval.vectors import StemVectors, stem_vectors, with_stem_vectors

if TYPE_CHECKING:
    from scratchnet.networks import Architecture, Network

TOO_LITTLE_ENGLISH = (
    "The corpus has too little English to generate contrasts from. Add text with --unlabelled, or "
    "give --start-from a run whose referee learned from a larger corpus."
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

    @property
    def token_count(self) -> int:
        return sum(len(index.tokens.ids) for index in self.indexes)

    def contrasts(self, count: int, seed: int) -> list[Pair]:
        from scratchnet.unlabelled.contrasts import cached_contrasts

        if count and self._contrasts[0] != (count, seed):  # a study asks in each fold
            pairs = cached_contrasts(self.indexes, count, seed)
            self._contrasts = (count, seed), pairs
            if not pairs:
                log.info(TOO_LITTLE_ENGLISH)
        return self._contrasts[1] if count else []

    def learned(self) -> Learned:
        """What prediction needs of it. The rest lives on in the networks."""
        return Learned.of({"vectors": self.vectors.learned()})

    def restore(self, learned: Learned) -> None:
        if learned.weights:
            self._vectors = StemVectors.restore(learned.part("vectors"))

    def with_vocabulary(
        self, architecture: "Architecture", texts: Iterable[str], training: TrainingConfig
    ) -> "Architecture":
        """With the commonest stems of `texts`. Masked-stem training puts the corpus's first."""
        start = (
            self._corpus_vocabulary(architecture)
            if training.masked_tokens
            else architecture.vocabulary
        )
        keys, counts = architecture.inputs, count_stems(texts, architecture.layout)
        vocabulary = start.extended(counts, min_count=keys.min_count, size=keys.vocabulary_size)
        return replace(architecture, vocabulary=vocabulary)

    def first_networks(
        self,
        architecture: "Architecture",
        training: TrainingConfig,
        seeds: Sequence[int],
        seed: int,
    ) -> "list[Network]":
        """A network for each of `seeds`, with what the corpus can teach it. `seed` is the run's."""
        networks = [architecture.new(of_member) for of_member in seeds]
        if architecture.model.embeddings == "corpus":
            networks = [self._with_vectors(network, architecture) for network in networks]
        if training.masked_tokens:
            taught = self._masked_encoder(architecture, training, seed)
            networks = [_overlaid(network, taught) for network in networks]
        return networks

    def _masked_encoder(
        self, architecture: "Architecture", training: TrainingConfig, seed: int
    ) -> "Network":
        """It knows the corpora alone, so every fold of a study finds it in the cache."""
        from scratchnet.unlabelled.masked import train_masked

        vocabulary = self._corpus_vocabulary(architecture)
        model = replace(architecture.model, stem_dropout=0.0, aliases=0.0)
        bare = replace(architecture, model=model, vocabulary=vocabulary, classes=None)
        start = bare.new(seed)
        if model.embeddings == "corpus":
            start = self._with_vectors(start, bare)
        return train_masked(start, bare, self.indexes, training, seed)

    def _corpus_vocabulary(self, architecture: "Architecture") -> Vocabulary:
        size, counts = int(_CORPUS_SHARE * architecture.inputs.vocabulary_size), Counter[str]()
        for index in self.indexes:
            uses = index.tokens.uses()
            for id in np.argsort(-uses, kind="stable")[:size].tolist():
                counts[index.tokens.stem(id, index.tokenizer)] += int(uses[id])
        empty = Vocabulary.empty(architecture.model.hashed_stems, architecture.layout)
        return empty.extended(counts, min_count=architecture.inputs.min_count, size=size)

    def _with_vectors(self, network: "Network", architecture: "Architecture") -> "Network":
        from scratchnet.networks import stem_embedding

        if embedding := stem_embedding(network):
            table = embedding.tokens.embedding
            stems = architecture.vocabulary.stems
            table.set_value(with_stem_vectors(np.asarray(table.get_value()), stems, self.vectors))
        return network


def unlabelled_of(data: Dataset, claims: Sequence[Claim], config: Config, once: Once) -> Unlabelled:
    """Index the corpora. All else is learned when it is first asked for."""
    index = once(lambda: cached_index(data.corpus, config.text.tokenizer), "index")
    further = once(
        lambda: [cached_index(c, config.text.tokenizer) for c in data.unlabelled], "further"
    )
    searcher = once(lambda: Searcher(index, config.retrieval), "searcher", config.retrieval)
    teacher = searcher
    if (taught := data.training_corpus) is not data.corpus:
        teacher = once(
            lambda: Searcher(cached_index(taught, config.text.tokenizer), config.retrieval),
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


def _overlaid(network: "Network", taught: "Network") -> "Network":
    """The network with the taught weights. Its head and its further stems keep their own."""
    from scratchnet.nn.parameters import weights_of, with_weights

    weights = {name: array.copy() for name, array in weights_of(network).items()}
    for name, array in weights_of(taught).items():
        corner = tuple(slice(size) for size in array.shape)
        weights[name][corner] = array
    return with_weights(network, weights)
