"""Compile every preset's programs for NVIDIA's cards, on a machine that has none.

Nothing is run or autotuned. It shows that a program compiles, how much memory XLA plans for it,
and how many kernels it has. It needs the environment that `make cuda-check` installs.
"""

import functools
import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import jax
import numpy as np
from flax import nnx
from jax._src.cudnn import fused_attention_stablehlo as cudnn
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from scratchnet import Config, load_config
from scratchnet.config.networks import TrainingConfig
from scratchnet.config.own import NO_PARTS
from scratchnet.data.labels import LABELS
from scratchnet.networks import Architecture
from scratchnet.nn import epochs, members, modern, prediction
from scratchnet.nn.batches import plan_epoch
from scratchnet.nn.losses import Classification
from scratchnet.nn.step import AXIS
from scratchnet.training import settings_of
from scratchnet.unlabelled.masked import MaskedModel, masked_loss
from scratchnet.verdict.builder import Builder

ROOT = Path(__file__).parent.parent
_EXAMPLES = 200_000  # that stay on the device, as for FEVER with further pairs
_KERNEL = re.compile(r" (?:fusion|custom-call|sort|all-reduce(?:-start)?)\(")


class Card(NamedTuple):
    """Public figures, from NVIDIA's data sheets and its table of compute capabilities."""

    major: int
    minor: int
    cores: int
    threads_per_core: int
    shared_kib_per_core: int
    shared_kib_per_block: int
    l2_mib: int
    gb_per_second: int
    ghz: float
    fpus_per_core: int
    gigabytes: int

    def spec(self) -> str:
        return f"""
            gpu_device_info {{
              cuda_compute_capability {{ major: {self.major} minor: {self.minor} }}
              core_count: {self.cores} fpus_per_core: {self.fpus_per_core}
              clock_rate_ghz: {self.ghz} threads_per_core_limit: {self.threads_per_core}
              threads_per_block_limit: 1024 threads_per_warp: 32
              block_dim_limit_x: {2**31 - 1} block_dim_limit_y: 65535 block_dim_limit_z: 65535
              registers_per_core_limit: 65536 registers_per_block_limit: 65536
              shared_memory_per_block: 49152
              shared_memory_per_block_optin: {self.shared_kib_per_block * 1024}
              shared_memory_per_core: {self.shared_kib_per_core * 1024}
              l2_cache_size: {self.l2_mib * 2**20} memory_bandwidth: {self.gb_per_second * 10**9}
              device_memory_size: {self.gigabytes * 10**9}
            }}
            platform_name: "CUDA" dnn_version_info {{ major: 9 minor: 10 }}
        """


CARDS = {
    "H100": Card(9, 0, 132, 2048, 228, 227, 50, 3350, 1.98, 128, 80),
    "T4": Card(7, 5, 40, 1024, 64, 64, 4, 320, 1.59, 64, 15),
}


class Part(NamedTuple):
    """Networks of a preset that train as one program."""

    name: str
    architecture: Architecture
    training: TrainingConfig
    members: int = 1
    is_masked: bool = False


def parts_of(name: str, config: Config) -> Iterator[Part]:
    builder = Builder(config, LABELS, config.text.tokenizer, NO_PARTS)

    def full(architecture: Architecture) -> Architecture:
        size = len(architecture.vocabulary) + architecture.inputs.vocabulary_size
        return replace(architecture.with_stems(list(map(str, range(size)))), classes=len(LABELS))

    if config.model.is_network:
        shape = full(builder.architecture(config.model, config.verdict, NO_PARTS))
        count = config.verdict.folds * config.verdict.repeats if config.is_stacked else 1
        yield from with_masked(name, shape, config.training, count)
    if config.has_referee:
        networks = builder.referee().networks
        yield from with_masked("the referee", full(networks.architecture), networks.training)


def with_masked(
    name: str, shape: Architecture, training: TrainingConfig, count: int = 1
) -> Iterator[Part]:
    yield Part(name, shape, training, count)
    if training.masked_tokens:
        bare, one_length = replace(shape, classes=None), replace(training, buckets=1)
        yield Part(f"{name}, masked stems", bare, one_length, is_masked=True)


def on(sharding: NamedSharding, tree: Any) -> Any:
    def shape(x: Any) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(np.shape(x), x.dtype, sharding=sharding)

    return jax.tree.map(shape, tree)


def training_program(part: Part, devices: list[Any]) -> Any:
    """`train_chunk` with every bucket in use. Several devices get it as `pmap` would give it."""
    length, network = part.architecture.layout.max_length, part.architecture.new(0)
    objective: Any = Classification()
    if part.is_masked:
        size = len(part.architecture.vocabulary)
        network, objective = MaskedModel(network, size, rngs=nnx.Rngs(0)), masked_loss
    tokens = np.arange(length) <= np.arange(_EXAMPLES)[:, None] % length
    examples = {"tokens": tokens.astype(np.int32), "labels": np.zeros(_EXAMPLES, np.int32)}
    examples["segments"] = examples["tokens"]
    settings = settings_of(part.training, part.architecture.model)
    program, constants, state = epochs.prepare([network], objective, examples, settings, 1)
    state = jax.tree.map(lambda x: np.broadcast_to(x, (part.members, *x.shape[1:])), state)
    count, seeds = members.CHUNK * settings.batch_size, range(part.members)
    weights, buckets = np.ones((part.members, count)), np.zeros(count, int)
    plan = plan_epoch(weights, buckets, seeds, seeds, epoch=1, batch_size=settings.batch_size)

    mesh, whole = Mesh(devices, (AXIS,)), PartitionSpec()
    by_row, axis = PartitionSpec(None, None, AXIS), AXIS if len(devices) > 1 else None
    step = functools.partial(members.train_chunk, program._replace(vmapped=True), axis)
    if axis:
        specs = whole, whole, by_row
        step = jax.shard_map(step, mesh=mesh, in_specs=specs, out_specs=whole, check_vma=False)
    shared = on(NamedSharding(mesh, whole), (state, (constants, plan.buckets, np.int32(1))))
    rows = on(NamedSharding(mesh, by_row), plan.rows)
    return jax.jit(step, donate_argnums=0).lower(*shared, rows)


def prediction_program(part: Part, devices: list[Any]) -> Any:
    graph, variables = nnx.split(part.architecture.new(0))
    ids = np.ones((128, part.architecture.layout.max_length), np.int32)
    sharding = NamedSharding(Mesh(devices, (AXIS,)), PartitionSpec())
    arguments = on(sharding, (variables, {"tokens": ids, "segments": ids}))
    precision = part.architecture.model.precision
    forward = jax.jit(prediction.forward_pass, static_argnums=(0, 1, 2))
    return forward.lower(prediction.on_tokens, precision, graph, *arguments)


def report(title: str, card: str, part: Part, program: Any, count: int, fused: bool) -> bool:
    """Print a row, and say whether the program compiles and fits."""
    spec = CARDS[card].spec()
    topology = topologies.get_topology_desc(
        platform="cuda", target_config=spec, topology=f"1x1x{count}"
    )
    try:
        with (  # the questions about the machine are answered for the card
            mock.patch.object(modern, "has_fused_attention", lambda: fused and card == "H100"),
            mock.patch.object(cudnn, "check_cudnn_version", lambda: 91_000),
            mock.patch.object(cudnn, "check_compute_capability", lambda least: True),
        ):
            compiled = program(part, topology.devices).compile()
    except Exception as error:
        print(f"| {title} | {card} | failed: {' '.join(str(error).split())[:300]} | |", flush=True)
        return False
    finally:
        jax.clear_caches()  # or a trace for one card would serve the other
    memory = compiled.memory_analysis()
    needed = memory.argument_size_in_bytes + memory.temp_size_in_bytes
    needed += memory.output_size_in_bytes - memory.alias_size_in_bytes
    fits = needed <= 0.75 * CARDS[card].gigabytes * 10**9  # the share that JAX takes
    size = f"{needed / 10**6:,.0f}{'' if fits else ', which does not fit'}"
    if program is training_program and not part.is_masked:
        guess = part.members * part.architecture.training_bytes(part.training.batch_size)
        size += f" ({guess / 10**6:,.0f} estimated, without the examples)"
    print(f"| {title} | {card} | {size} | {len(_KERNEL.findall(compiled.as_text()))} |", flush=True)
    return bool(fits)


def main(
    presets: tuple[str, ...] = (),
    cards: tuple[str, ...] = tuple(CARDS),
    seeds: int = 1,
    buckets: int | None = None,
    fused: bool = False,
) -> None:
    """Print a table, and exit with 1 if a program does not compile or fit.

    Args:
        presets: By default all, and then also the default's training on two devices.
        seeds: That train together.
        buckets: In place of each preset's.
        fused: Use cuDNN's attention where the card would. That takes cuDNN to compile.
    """
    nvcc = next(iter(importlib.util.find_spec("nvidia.cuda_nvcc").submodule_search_locations))
    os.environ["XLA_FLAGS"] = f"--xla_gpu_cuda_data_dir={nvcc} --xla_gpu_deterministic_ops=true"
    jax.config.update("jax_platforms", "cpu")
    jax.devices()
    changes = {"training.buckets": buckets} if buckets else {}
    parts: dict[Any, Part] = {}  # presets that are alike share a row
    for name in presets or sorted(file.stem for file in (ROOT / "configs").glob("*.toml")):
        for part in parts_of(name, load_config(name, changes)):
            shape = part.architecture
            key = shape.model, shape.inputs, part.training, part.members, part.is_masked
            parts.setdefault(key, part._replace(members=part.members * seeds))

    print("| Program | Card | Megabytes | Kernels |\n|---|---|---|---|")
    passed = []
    for card in cards:
        for part in parts.values():
            title = f"{part.name}: training {part.members}"
            passed.append(report(title, card, part, training_program, 1, fused))
            if not part.is_masked:
                title = f"{part.name}: prediction"
                passed.append(report(title, card, part, prediction_program, 1, fused))
            if part.name == "default":
                title = f"{part.name}: training {part.members} on two devices"
                passed.append(report(title, card, part, training_program, 2, fused))
    sys.exit(not all(passed))
