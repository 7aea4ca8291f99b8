"""Make networks, run them over examples, and turn them into stored weights and back."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from scratchnet.config.parts import ModelConfig
from scratchnet.files.manifests import Arrays, value_hash
from scratchnet.messages import require_finite
from scratchnet.models.classifier import PooledEncoder, SequenceClassifier
from scratchnet.models.encoders import EncoderClass
from scratchnet.models.learned import Learned
from scratchnet.text.layout import Input, Layout, Vocabulary
from scratchnet.training.batches import Examples, cut_to, encode, rounded_lengths
from scratchnet.training.checkpoints import from_arrays, to_arrays

Module = TypeVar("Module", bound=nnx.Module)
Batch = dict[str, Array]
Loss = Callable[[Any, Batch], Float[Array, " batch"]]  # one loss for each example
Forward = Callable[[Any, Batch], Array]
_MANY = 4096  # examples, beyond which more shapes are worth compiling


@dataclass(frozen=True)
class Blueprint:
    """What the networks of one part share. Without `classes` they give a vector for each text."""

    layout: Layout
    model: ModelConfig
    vocabulary: Vocabulary
    classes: int | None = None
    encoder: EncoderClass | None = None

    def new(self, seed: int) -> PooledEncoder:
        size, rngs = len(self.vocabulary), nnx.Rngs(seed)
        if self.classes is None:
            return PooledEncoder(self.model, size, self.encoder, rngs=rngs)
        return SequenceClassifier(self.model, size, self.classes, self.encoder, rngs=rngs)

    def restore(self, stored: Sequence[Learned]) -> list[PooledEncoder]:
        return restore_networks(lambda: self.new(0), stored)

    def encode(self, inputs: Sequence[Input]) -> Examples:
        return encode(inputs, self.vocabulary, self.layout.config.max_length)


def member_seeds(seed: int, count: int) -> list[int]:
    return (np.random.SeedSequence(seed).generate_state(count) // 2).tolist()  # type: ignore[no-any-return]


def member_of(stacked: Any, member: int) -> Any:
    return jax.tree.map(lambda leaf: leaf[member], stacked)


def with_params(network: Module, params: Any) -> Module:
    """A copy for prediction, with these parameters."""
    graph, variables = nnx.split(network)
    _, rest = nnx.split_state(variables, nnx.Param, ...)
    copy = nnx.merge(graph, params, rest, copy=True)
    copy.eval()
    return copy


def with_weights(network: Module, weights: Arrays) -> Module:
    return with_params(network, from_arrays(nnx.state(network, nnx.Param), weights))


def learned_by(network: nnx.Module) -> Learned:
    return Learned(to_arrays(nnx.state(network, nnx.Param)))


def restore_networks(blank: Callable[[], Module], stored: Sequence[Learned]) -> list[Module]:
    # Shapes only, where that will do: drawing weights just to replace them takes seconds.
    network = nnx.eval_shape(blank)
    if jax.tree.leaves(nnx.state(network, nnx.RngState)):
        network = blank()
    return [with_weights(network, own.weights) for own in stored]


def cross_entropy(network: Any, batch: Batch) -> Float[Array, " batch"]:
    """-log softmax(logits)[label], among the classes that are `allowed` for each example."""
    logits = network(batch["tokens"], batch["segments"], batch["seeds"])
    if "allowed" in batch:
        logits = jnp.where(batch["allowed"], logits, -1e9)
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), batch["labels"][:, None], axis=1)[:, 0]


def _on_tokens(network: Any, batch: Batch) -> Array:
    return network(batch["tokens"], batch["segments"])  # type: ignore[no-any-return]


@functools.partial(jax.jit, static_argnums=(0, 1))
def forward_pass(forward: Forward, graph: Any, variables: Any, batch: Batch) -> Array:
    network = nnx.merge(graph, variables)
    with jax.default_matmul_precision(network.config.precision):
        return forward(network, batch)


def infer(
    network: nnx.Module, examples: Examples, forward: Forward = _on_tokens
) -> Float[np.ndarray, "examples outputs"]:
    """The network's output for each example, in order, with dropout off."""
    graph, variables = nnx.split(network)
    variables = jax.device_put(variables)
    count = len(examples["tokens"])
    size, multiple = (128, 32) if count > _MANY else (32 if count > 8 else 8, 64)
    lengths = rounded_lengths(examples, multiple)
    order = np.argsort(lengths, kind="stable")
    parts = []
    for chosen in np.split(order, range(size, count, size)):
        filled = np.resize(chosen, size)
        batch = cut_to(
            {name: rows[filled] for name, rows in examples.items()}, lengths[chosen].max()
        )
        parts.append(forward_pass(forward, graph, variables, batch))
    outputs = np.concatenate(jax.device_get(parts))[:count][np.argsort(order)]
    require_finite(outputs, "The network's output")
    return outputs


def computation_hash(blueprint: Blueprint) -> str:
    """The hash of what a network computes: its first weights, its output and its gradients.

    A class's source would miss the helpers and globals that it uses, and a notebook has no source.
    """
    shape = (2, blueprint.layout.config.max_length)
    tokens, seeds = np.ones(shape, np.int32), np.ones(2, np.uint32)

    def everything(tokens: Array, seeds: Array) -> Any:
        graph, variables = nnx.split(blueprint.new(0))
        params, rest = nnx.split_state(variables, nnx.Param, ...)

        def output(params: Any, seeds: Array | None) -> Array:
            return nnx.merge(graph, params, rest, copy=True)(tokens, tokens, seeds).sum()  # type: ignore[no-any-return]

        return params, output(params, None), jax.grad(output)(params, seeds)

    return value_hash(jax.jit(everything).lower(tokens, seeds).as_text())
