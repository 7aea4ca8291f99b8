"""A pretrained encoder, fine-tuned to judge given pairs: the peer of the `reader` presets."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from bert_models import DEVICE, Pair, Pretrained, fine_tune

from scratchnet import Claim
from scratchnet.data.formats.fever import with_brackets

_HELD_OUT = 500  # rows that show whether fine-tuning worked


def pair_of(claim: Claim) -> Pair:
    """FEVER's bracket marks become the brackets that the model was pretrained on."""
    evidence = " ".join(passage.text for passage in claim.passages)
    return claim.text, with_brackets(evidence)


class PairJudge:
    def __init__(self, model: str, labels: Sequence[str]) -> None:
        attention = "eager" if DEVICE == "cpu" else "sdpa"  # there it saves a quarter of a step
        self.net = Pretrained(model, len(labels), attn_implementation=attention)
        self.labels = list(labels)

    def judge(self, claims: Sequence[Claim]) -> list[str]:
        logits = self.net.logits([pair_of(claim) for claim in claims])
        return [self.labels[row.argmax()] for row in logits]

    def fit(
        self, claims: Sequence[Claim], *, epochs: int, rate: float, bfloat16: bool, checkpoint: Path
    ) -> dict[str, Any]:
        """Every label weighs the same in all, as it does in the `reader` presets."""
        fitted, held_out = claims[:-_HELD_OUT], claims[-_HELD_OUT:]
        numbers = np.array([self.labels.index(claim.label) for claim in fitted])
        by_label = len(numbers) / len(self.labels) / np.bincount(numbers)
        weights = torch.tensor(by_label[numbers], device=DEVICE)
        targets = torch.tensor(numbers, device=DEVICE)

        def loss(logits: torch.Tensor, batch: list[int]) -> torch.Tensor:
            losses = torch.nn.functional.cross_entropy(logits, targets[batch], reduction="none")
            return (losses * weights[batch]).mean()

        def validate() -> float:
            verdicts = zip(self.judge(held_out), held_out, strict=True)
            return float(np.mean([label == claim.label for label, claim in verdicts]))

        pairs = [pair_of(claim) for claim in fitted]
        schedule = {"epochs": epochs, "rate": rate, "bfloat16": bfloat16, "checkpoint": checkpoint}
        return fine_tune(self.net, pairs, loss, validate, **schedule)
