"""Real tokens a second in `reader`'s training, here and in PyTorch.

Both run in this one process, in turns, on the same pairs, with the same cores and allocator.
"""

import statistics
import time
from pathlib import Path

import numpy as np
import torch

from benchmarks import torch_models
from scratchnet import devices, load_config, load_dataset
from scratchnet.evaluation.speed import full_architecture, timed_steps
from scratchnet.nn.batches import choose_buckets, plan_epoch, rounded_lengths
from scratchnet.nn.vocabulary import PAD, Vocabulary
from scratchnet.training import settings_of


def main(pairs: Path, /, count: int = 4096, rounds: int = 3) -> None:
    """Print medians over `rounds` epochs of the first `count` training pairs, without compiling."""
    devices.tune_process()
    torch.set_num_threads(devices.core_count())
    config, claims = load_config("reader"), load_dataset(pairs).split("train")[:count]
    architecture, size = full_architecture(config), config.verdict.vocabulary_size
    texts, passages = [c.text for c in claims], [[p.text for p in c.passages] for c in claims]
    counts = architecture.layout.count_stems([*texts, *map(" ".join, passages)])
    vocabulary = Vocabulary.empty(0, architecture.layout).extended(counts, min_count=1, size=size)
    examples = vocabulary.encode(texts, passages)
    examples["labels"] = np.array([c.label == "SUPPORTS" for c in claims], np.int32)

    lengths = rounded_lengths(examples, 8)
    edges = choose_buckets(lengths, config.training.buckets)
    buckets, batch_size = np.searchsorted(edges, lengths), config.training.batch_size
    plan = plan_epoch(np.ones((1, len(claims))), buckets, [0], [0], epoch=1, batch_size=batch_size)
    settings = settings_of(config.training, config.model)
    ours = timed_steps([architecture.new(0)], examples, settings)
    step = torch_models.stepper(config.model, size)

    def theirs(steps: int) -> float:
        """Our batches, each cut to its longest pair, as PyTorch allows."""
        start = time.perf_counter()
        for rows in plan.rows.examples[0, :steps]:
            tokens = examples["tokens"][rows]
            step(tokens[:, : (tokens != PAD).sum(axis=1).max()], examples["labels"][rows])
        return time.perf_counter() - start

    ours(1), theirs(4)  # they compile, and warm up
    taken = [(ours(len(plan.buckets)), theirs(len(plan.buckets))) for _ in range(rounds)]
    real, padded = (
        (examples["tokens"] != PAD).sum(),
        batch_size * np.take(edges, plan.buckets).sum(),
    )
    mine, other = (real / statistics.median(times) for times in zip(*taken, strict=True))
    print(f"scratchnet: {mine:,.0f} real tokens a second, with {1 - real / padded:.0%} padding")
    print(f"PyTorch: {other:,.0f}. Ours is {mine / other:.2f} times that")
