"""The wording of a claim and its passages, as TF-IDF rows for a regression to weigh."""

from collections.abc import Sequence

from scratchnet.data.splits import Folds
from scratchnet.learned import Learned
from scratchnet.text.stems import Tokenizer
from scratchnet.text.tfidf import Document, Tfidf, character_ngrams
from scratchnet.verdict.cases import Case
from scratchnet.verdict.examples import Example, cases_of
from scratchnet.verdict.learner import BaseLearner, Outputs, Trained, in_any


class Ngrams(BaseLearner):
    """It learns nothing from labels, so it needs no folds."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer

    def fit(self, examples: Sequence[Example], folds: Folds) -> Trained:
        documents = [self._document(case) for case in cases_of(examples)]
        self.tfidf = Tfidf.fit(documents, min_count=2)
        return Trained(Outputs(self.tfidf(documents)[in_any(folds)]))

    def outputs(self, cases: Sequence[Case]) -> Outputs:
        return Outputs(self.tfidf([self._document(case) for case in cases]))

    def learned(self) -> Learned:
        return Learned({"idf": self.tfidf.idf}, {"terms": list(self.tfidf.columns)})

    def restore(self, learned: Learned) -> None:
        self.tfidf = Tfidf(learned.vocabulary["terms"], learned.weights["idf"])

    def _document(self, case: Case) -> Document:
        stems = self.tokenizer.stems
        return [
            ([f"claim:{stem}" for stem in stems(case.claim, "all")], 1),
            (character_ngrams(self.tokenizer.words(case.claim), range(2, 6)), 1),
            ([f"passage:{stem}" for text in case.texts for stem in stems(text, "content")], 0.5),
        ]
