"""What training claims and their gold passages tell about a new claim's candidates."""

import math
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from scratchnet.data.splits import duplicate_key
from scratchnet.learned import Learned
from scratchnet.linear import fit_logistic, unit
from scratchnet.retrieval.bags import NO_TERM, BagMaker, Bags, values_at
from scratchnet.retrieval.features import Features, matches
from scratchnet.retrieval.index import Rows
from scratchnet.text.store import Tokens, spans


class Solved(NamedTuple):
    """A training claim, with its gold passages and those that prematch finds."""

    text: str
    gold: Rows
    matched: Rows

    @property
    def negatives(self) -> Rows:
        return self.matched[~np.isin(self.matched, self.gold)]


def would_give_gold_away(solved: Sequence[Solved], passages: int) -> bool:
    """Whether a passage is likely to be a new claim's gold because no training claim has it.

    That is so where the corpus was put together from the claims' own passages, whatever format
    it came in. A memory would then pick out the passages that came with the scored claims.
    """
    users: dict[int, set[str]] = defaultdict(set)
    for claim in solved:
        for row in claim.gold.tolist():
            users[row].add(duplicate_key(claim.text))
    # As many claims again would bring about as many new passages as only one claim uses now.
    used_once = sum(len(claims) == 1 for claims in users.values())
    if passages - len(users) < max(len(users), 3 * used_once):
        return True
    # Unrelated passages can hide that. Then another claim's gold is rarely a claim's own.
    known, is_gold = [], []
    for claim in solved:
        itself, best = {duplicate_key(claim.text)}, claim.matched[:10]
        known += [not users.get(row, itself) <= itself for row in best.tolist()]
        is_gold += np.isin(best, claim.gold).tolist()
    gold_and_known = np.count_nonzero(np.logical_and(known, is_gold))
    by_chance = sum(known) * sum(is_gold) / max(len(known), 1)
    return bool(gold_and_known < by_chance - 3 * np.sqrt(by_chance))


def remember(solved: Sequence[Solved], maker: BagMaker, most: int) -> Learned:
    """Learn a `Memory`. Passages and stems are stored by name, so it fits any index. Of a claim
    it keeps only which of the corpus's stems it has."""
    index, claims = maker.index, maker.claims([claim.text for claim in solved])
    pairs = np.array([(n, row) for n, claim in enumerate(solved) for row in claim.gold], int)
    owners, gold_rows = pairs.reshape(-1, 2).T
    rows, at = np.unique(gold_rows, return_inverse=True)
    gold = maker.passages(rows)
    shares = sparse.csr_matrix(
        (1 / np.bincount(owners)[owners], (owners, at)), (len(solved), len(rows))
    )

    # Gold passages repeat some of a claim's keywords ("glacier") and rarely others ("alarmist").
    # Each term's rate is drawn towards a guess, as if two more claims had shown that.
    repeated = np.zeros(len(claims.terms))
    for n, row in zip(owners, at, strict=True):
        both = np.intersect1d(claims.terms_of(n), gold.terms_of(row), assume_unique=True)
        repeated[claims.terms.searchsorted(both)] += 1 / len(solved[n].gold)
    uses = np.bincount(claims.weights.indices, minlength=len(claims.terms))
    guess = 0.7 * repeated.sum() / max(uses.sum(), 1)

    # A ridge regression from a claim's vector to the mean vector of its gold passages.
    centre = claims.vectors.sum(axis=0) / max(len(solved), 1)
    inputs, targets = unit(claims.vectors - centre), unit(shares @ unit(gold.vectors - centre))
    projection = np.linalg.solve(inputs.T @ inputs + np.eye(len(centre)), inputs.T @ targets)

    step = math.ceil(len(solved) / most) if 0 < most < len(solved) else 1
    negatives = [claim.negatives[::4] for claim in solved[::step]]
    others = np.setdiff1d(np.concatenate([rows, *negatives]), rows)
    vectors = np.concatenate([maker.passages(others).vectors, gold.vectors])
    prior = fit_logistic(vectors, np.repeat([0, 1], [len(others), len(rows)]), 2, c=1.0)
    return Learned(
        {
            "claim_starts": claims.weights.indptr.astype(np.int32),
            "claim_stems": claims.weights.indices.astype(np.int32),
            "gold_claims": owners,
            "gold_passages": at,
            "checksums": np.array([_checksum(index.texts[row]) for row in rows], np.uint32),
            "repeat_rates": np.append((repeated + 2 * guess) / (uses + 2), guess),
            "centre": centre,
            "projection": projection.astype(np.float32),
            "prior": prior.kernel[:, 1],
        },
        {
            "passages": [index.ids[row] for row in rows],
            "stems": [index.terms[term] for term in claims.terms],
        },
    )


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())


class Memory:
    def __init__(self, learned: Learned, maker: BagMaker, most: int) -> None:
        """A claim is compared with at most `most` training claims; with all of them, for 0."""
        self.learned, self._most, index = learned, most, maker.index
        self._weights, names = learned.weights, learned.vocabulary
        terms = [index.terms.find(stem) for stem in names["stems"]]
        by_stem = np.array([NO_TERM if term is None else term for term in terms], np.int64)
        sizes = np.diff(self._weights["claim_starts"])
        keywords = Tokens(
            by_stem[self._weights["claim_stems"]], np.arange(len(sizes)).repeat(sizes)
        )
        self._claims = claims = maker.keywords(keywords, len(sizes))
        self._claims_by_term = claims.weights.tocsc()
        self._centred = unit(claims.vectors - self._weights["centre"])
        self._topic = unit(claims.total(np.arange(len(claims.vectors))))
        is_known = by_stem != NO_TERM
        known, rates = by_stem[is_known], self._weights["repeat_rates"][:-1][is_known]
        self._terms, self._rates = np.sort(known), rates[np.argsort(known)]

        # In another corpus, an id may be missing or belong to another text.
        rows, is_there = (
            np.zeros(len(names["passages"]), int),
            np.zeros(len(names["passages"]), bool),
        )
        for n, id in enumerate(names["passages"]):
            row = index.ids.find(id)
            if row is not None and _checksum(index.texts[row]) == self._weights["checksums"][n]:
                rows[n], is_there[n] = row, True
        gold = self._weights["gold_passages"]
        owners = self._weights["gold_claims"][is_there[gold]]
        pairs = np.ones(len(owners), bool), (owners, rows[gold][is_there[gold]])
        self._gold = sparse.csr_matrix(pairs, (len(sizes), len(index)))
        self._owners = self._gold.T.tocsr()

    def neighbours(self, claim: Bags, count: int) -> Rows:
        """The gold passages of the `count` most similar training claims."""
        others = self._comparable(claim)
        by_keywords, by_vector = self._similarities(claim, others)
        similarity = by_keywords + by_vector / 2
        nearest = np.argsort(-similarity, kind="stable")[:count]
        places, _ = spans(self._gold.indptr, others[nearest[similarity[nearest] > 0]])
        return self._gold.indices[places]  # type: ignore[no-any-return]

    def features(self, claim: Bags, passages: Bags, rows: Rows) -> Features:
        """`rows` are those of `passages`, in rising order."""
        places, at = spans(self._owners.indptr, rows)
        weights, owners = self._weights, self._owners.indices[places]
        centred, asked = (unit(bags.vectors - weights["centre"]) for bags in (passages, claim))
        needed = (
            values_at(self._terms, self._rates, claim.terms, weights["repeat_rates"][-1])
            * claim.idf
        )
        features = {
            "times_gold": np.log1p(np.bincount(at, minlength=len(rows))),
            "prior": passages.vectors @ weights["prior"],
            "on_topic": passages.dot(self._claims.terms, self._topic),
            "learned_coverage": matches(claim, passages) @ needed / (needed.sum() or 1),
            "centred_cosine": centred @ asked[0],
            "projected_cosine": centred @ unit(asked[0] @ weights["projection"]),
        }
        by_keywords, by_vector = self._similarities(claim, owners)
        for name, similarity, power in (("keywords", by_keywords, 2), ("vector", by_vector, 4)):
            features[f"gold_for_similar_{name}"] = np.bincount(at, similarity**power, len(rows))
            nearest = np.zeros(len(rows))
            np.maximum.at(nearest, at, similarity)
            features[f"gold_for_nearest_{name}"] = nearest
        return features

    def _comparable(self, claim: Bags) -> Int[np.ndarray, " some"]:
        """Every training claim; or, of too many, those that share the claim's rarest keywords."""
        if not 0 < self._most < len(self._centred):
            return np.arange(len(self._centred))
        starts, holders = self._claims_by_term.indptr, self._claims_by_term.indices
        columns = self._columns(claim)
        rarest_first = sorted((holders[starts[n] : starts[n + 1]] for n in columns), key=len)
        enough = [holding[: self._most] for holding in rarest_first]
        return np.unique(np.concatenate([holders[:0], *enough])[: self._most])

    def _similarities(
        self, claim: Bags, others: Int[np.ndarray, " some"]
    ) -> tuple[Float[np.ndarray, " some"], Float[np.ndarray, " some"]]:
        """The cosines to these training claims, of keywords and of vectors."""
        terms, weights, columns = self._claims.terms, self._claims.weights, self._columns(claim)
        asked = np.zeros(len(terms), np.float32)
        asked[columns] = values_at(claim.terms, claim.weights.data, terms[columns], 0)
        places, owners = spans(weights.indptr, others)
        products = weights.data[places] * asked[weights.indices[places]]
        by_keywords = np.bincount(owners, products, len(others))
        by_vector = self._centred[others] @ unit(claim.vectors[0] - self._weights["centre"])
        return by_keywords.astype(np.float32), by_vector.clip(min=0)

    def _columns(self, claim: Bags) -> Int[np.ndarray, " some"]:
        """The places of the claim's terms among the training claims' terms."""
        known = self._claims.terms
        first, after = (known.searchsorted(claim.terms, side) for side in ("left", "right"))
        return first[after > first]
