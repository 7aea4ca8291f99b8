"""Time an epoch of a preset's network in scratchnet and in PyTorch.

Both run in this one process, in turns, on the same batches, with the same cores and allocator.
"""

import statistics
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import jax
import numpy as np
import torch
import torch_models
import tyro

from scratchnet import Config, devices, load_config, load_dataset
from scratchnet.config.parts import ModelConfig, TrainingConfig
from scratchnet.data.labels import LABELS
from scratchnet.evaluation.speed import full_architecture, timed_steps
from scratchnet.nn.batches import choose_buckets, cut_to, plan_epoch, rounded_lengths
from scratchnet.nn.vocabulary import Inputs, Vocabulary
from scratchnet.retrieval.index import cached_index
from scratchnet.retrieval.searcher import Searcher
from scratchnet.training import settings_of

OURS = "scratchnet"


def gold_examples(data: Path, config: Config) -> Inputs:
    dataset = load_dataset(data)
    claims, index = (
        dataset.split("train")[:4096],
        cached_index(dataset.corpus, config.text.tokenizer),
    )
    gold, layout = (
        Searcher(index, config.retrieval).gold(claims),
        config.verdict.layout(index.tokenizer),
    )
    inputs = [
        layout.input(claim.text, [passage.text for passage in found])
        for claim, found in zip(claims, gold, strict=True)
    ]
    counts = Counter(stem for own in inputs for stem in own.stems)
    vocabulary = Vocabulary.empty(0, layout).extended(
        counts, min_count=1, size=config.verdict.vocabulary_size
    )
    labels = np.array([LABELS.index(claim.label) for claim in claims], np.int32)
    return vocabulary.arrays(inputs) | {"labels": labels}


def one_epoch(examples: Inputs, config: TrainingConfig) -> list[Inputs]:
    """The batches that `timed_steps` takes, for PyTorch."""
    lengths = rounded_lengths(examples, 8)
    edges = choose_buckets(lengths, config.buckets)
    plan = plan_epoch(
        np.ones((1, len(lengths))),
        np.searchsorted(edges, lengths),
        [0],
        [0],
        epoch=1,
        batch_size=config.batch_size,
    )
    return [
        cut_to({name: rows[chosen] for name, rows in examples.items()}, edges[bucket])
        | {"weights": weights}
        for chosen, weights, bucket in zip(
            plan.rows.examples[0], plan.rows.weights[0], plan.buckets, strict=True
        )
    ]


def seconds_a_step(step: Callable[[Inputs], object], epoch: Sequence[Inputs]) -> float:
    start = time.perf_counter()
    for batch in epoch:
        step(batch)
    return (time.perf_counter() - start) / len(epoch)


def product_floor(config: ModelConfig, epoch: Sequence[Inputs]) -> float:
    """Seconds that a step's matrix products would take at the rate of one large product."""
    a, multiply = jax.numpy.ones((2048, 1024)), jax.jit(lambda a: a @ a[:1024])
    fastest = min(
        seconds_a_step(lambda _: multiply(a).block_until_ready(), [{}]) for _ in range(200)
    )
    width, total = config.width, 0
    for size, length in (batch["tokens"].shape for batch in epoch):
        attention = 4 * width**2 + 2 * width * config.feed_forward + 2 * length * width
        total += (
            3
            * size
            * length
            * config.layers
            * (8 * width**2 if config.kind == "lstm" else attention)
        )
    return total / len(epoch) * fastest / (2048 * 1024 * 1024)


def compare(data: Path, kind: str, rounds: int, steps: int | None) -> None:
    config = load_config(kind if kind == "reader" else f"system-b-{kind}")
    size, examples = config.verdict.vocabulary_size, gold_examples(data, config)
    epoch = one_epoch(examples, config.training)[:steps]
    model = full_architecture(config).new(0)
    ours = timed_steps([model], examples, settings_of(config.training, config.model))
    ours(1)  # compiles
    # Padded steps all have one shape, so a few of them stand for the epoch.
    systems = {
        "PyTorch, same buckets": (torch_models.stepper(config.model, size), epoch),
        "PyTorch, padded to 128": (
            torch_models.stepper(config.model, size, length=128),
            epoch[:8],
        ),
        "PyTorch, padded, bfloat16": (
            torch_models.stepper(config.model, size, length=128, bfloat16=True),
            epoch[:1],
        ),
    }
    if kind == "reader":
        systems = {"PyTorch, same buckets": systems["PyTorch, same buckets"]}
    times: dict[str, list[float]] = {name: [] for name in (OURS, *systems)}
    for name, (step, own) in list(systems.items()):
        try:  # compile, and warm up, every shape
            seconds_a_step(
                step,
                list({batch["tokens"].shape: batch for batch in own}.values())[
                    : None if own is epoch else 1
                ],
            )
        except RuntimeError as error:
            print(f"{kind}: {name} does not run here: {str(error)[:80]}")
            del systems[name], times[name]
    for _ in range(rounds):
        times[OURS].append(ours(len(epoch)) / len(epoch))
        for name, (step, own) in systems.items():
            times[name].append(seconds_a_step(step, own))
    mine = statistics.median(times[OURS])
    for name, taken in times.items():
        median, spread = (
            statistics.median(taken),
            f"{min(taken) * 1e3:.0f} to {max(taken) * 1e3:.0f}",
        )
        print(
            f"{kind}: {name}: {median * 1e3:.0f} ms a step ({spread}), "
            f"{median / mine:.2f} times ours"
        )
    if kind == "reader":
        return
    floor, length = (
        product_floor(config.model, epoch),
        np.mean([b["tokens"].shape[1] for b in epoch]),
    )
    print(
        f"{kind}: matrix-product floor at mean length {length:.0f}: {floor * 1e3:.0f} ms, "
        f"{floor / mine:.0%} of ours"
    )


def main(
    data: Path,
    /,
    kinds: tuple[str, ...] = ("transformer", "lstm"),
    rounds: int = 3,
    steps: int | None = None,
) -> None:
    """Print milliseconds a step, as medians over `rounds` epochs of gold evidence.

    Args:
        kinds: Of the full-size transformer, the full-size lstm, and reader.
    """
    devices.tune_process()
    torch.set_num_threads(devices.core_count())
    for kind in kinds:
        compare(data, kind, rounds, steps)


if __name__ == "__main__":
    tyro.cli(main)
