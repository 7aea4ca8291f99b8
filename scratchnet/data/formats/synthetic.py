"""The synthetic data set: claims that compare two invented towns.

Each comparison has two passages. They agree with the claim, state its reverse, contradict each
other, or leave it open. The first three cases use the same words, so only word order tells them
apart, and every claim has two gold passages, so their count says nothing.
"""

import itertools
import random

from scratchnet.data import labels
from scratchnet.data.records import Claim

_TOWNS = [
    "Avrel",
    "Bramok",
    "Corvath",
    "Dunmir",
    "Eskel",
    "Farrow",
    "Galdor",
    "Hesk",
    "Isbrun",
    "Jorvik",
    "Kelmar",
    "Lumbeck",
    "Morvan",
    "Norlund",
    "Ostrel",
    "Pellam",
]
_QUALITIES = ["warmer", "wetter", "larger", "older", "windier", "richer", "quieter"]
_SOURCES = (
    "The survey found that",
    "Records show that",
    "An atlas says that",
    "Visitors report that",
)


def generate(seed: int = 0) -> tuple[list[Claim], list[Claim], dict[str, str]]:
    """Training claims, dev claims and passages by id. No comparison is in both splits."""
    # Python promises the same stream from `random()` in every version, but not from `shuffle`.
    draw = random.Random(seed).random
    topics = sorted(
        itertools.product(itertools.combinations(_TOWNS, 2), _QUALITIES), key=lambda _: draw()
    )
    train: list[Claim] = []
    dev: list[Claim] = []
    corpus: dict[str, str] = {}
    for number, (towns, quality) in enumerate(topics):
        a, b = sorted(towns, key=lambda _: draw())
        forward, reverse = f"{a} is {quality} than {b}", f"{b} is {quality} than {a}"
        if number % 4 < 2:
            facts, verdicts = [forward, forward], [labels.SUPPORTS, labels.REFUTES]
        elif number % 4 == 2:
            facts, verdicts = [forward, reverse], [labels.DISPUTED] * 2
        else:
            facts = [f"nobody knows if {a} or {b} is {quality}"] * 2
            verdicts = [labels.NOT_ENOUGH_INFO] * 2
        ids = (f"synthetic-passage-{2 * number}", f"synthetic-passage-{2 * number + 1}")
        for id, fact, source in zip(
            ids, facts, sorted(_SOURCES, key=lambda _: draw()), strict=False
        ):
            corpus[id] = f"{source} {fact}."
        for side, (text, label) in enumerate(zip((forward, reverse), verdicts, strict=True)):
            claim = Claim(f"synthetic-{2 * number + side}", f"{text}.", label, ids)
            (dev if number % 5 == 4 else train).append(claim)
    return train, dev, corpus
