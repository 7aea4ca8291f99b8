"""Make networks, run them over examples, and turn them into stored weights and back."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from scratchnet.config.parts import ModelConfig
from scratchnet.data.files.manifests import Arrays, value_hash
from scratchnet.devices import backend
from scratchnet.learned import Learned
from scratchnet.messages import ScratchnetError, require_finite
from scratchnet.models.classifier import HeadClass, PooledEncoder, SequenceClassifier
from scratchnet.models.encoders import EncoderClass
from scratchnet.models.lookups import picked
from scratchnet.text.layout import Input, Layout, Vocabulary
from scratchnet.training.batches import Examples, cut_to, encode, rounded_lengths
from scratchnet.training.checkpoints import from_arrays, to_arrays

Module = TypeVar("Module", bound=nnx.Module)
Batch = dict[str, Array]
Loss = Callable[[Any, Batch], Float[Array, " batch"]]  # one loss for each example
Forward = Callable[[Any, Batch], Array]
_MANY = 4096  # examples, beyond which more shapes and devices are worth compiling for


@dataclass(frozen=True)
class Blueprint:
    """What the networks of one part share. Without `classes` they give a vector for each text."""

    layout: Layout
    model: ModelConfig
    vocabulary: Vocabulary
    classes: int | None = None
    encoder: EncoderClass | None = None
    head: HeadClass | None = None

    def new(self, seed: int) -> PooledEncoder:
        size, rngs = len(self.vocabulary), nnx.Rngs(seed)
        if self.classes is None:
            return PooledEncoder(self.model, size, self.encoder, rngs=rngs)
        return SequenceClassifier(
            self.model, size, self.classes, self.encoder, self.head, rngs=rngs
        )

    def restore(self, stored: Sequence[Learned]) -> list[PooledEncoder]:
        return restore_networks(lambda: self.new(0), stored)

    def encode(self, inputs: Sequence[Input]) -> Examples:
        return encode(inputs, self.vocabulary, self.layout.config.max_length)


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
    return [with_weights(network, learned.weights) for learned in stored]


@dataclass(frozen=True)
class ClassLoss:
    """-sum over labels of target * (1 - p) ** focal * log p, among the labels that are `allowed`.

    Label smoothing (Szegedy et al., 2016) moves a share of the target to all those labels evenly.
    Focal loss (Lin et al., 2017) discounts what is right already. Without both, it is
    cross-entropy. `own` replaces it with a user's function of logits and labels.
    """

    smoothing: float = 0.0
    focal: float = 0.0
    own: Callable[[Array, Array], Array] | None = None

    def __call__(self, network: Any, batch: Batch) -> Float[Array, " batch"]:
        logits = network(batch["tokens"], batch["segments"], batch["seeds"])
        allowed, labels = batch.get("allowed", jnp.ones(logits.shape, bool)), batch["labels"]
        logits = jnp.where(allowed, logits, -1e9)
        if self.own:
            return _own_losses(self.own, logits, labels)
        losses = -jax.nn.log_softmax(logits)
        if self.focal:  # the floor keeps the gradient finite where p is 1
            losses *= jnp.maximum(-jnp.expm1(-losses), 1e-12) ** self.focal
        of_label = picked(losses, labels)
        if not self.smoothing:
            return of_label
        return (1 - self.smoothing) * of_label + self.smoothing * losses.mean(axis=1, where=allowed)


cross_entropy = ClassLoss()


def _own_losses(
    loss: Callable[[Array, Array], Array], logits: Array, labels: Array
) -> Float[Array, " batch"]:
    """A user's loss, tried first on more rows than classes. In a batch of one row, or of as many
    as there are classes, integer labels would broadcast as if they were one-hot."""
    classes = logits.shape[1]
    trial = np.zeros((classes + 1, classes), np.float32), np.zeros(classes + 1, np.int32)
    try:
        shape = jax.eval_shape(lambda *arrays: jnp.asarray(loss(*arrays)), *trial).shape
    except (TypeError, ValueError, AssertionError) as error:
        raise ScratchnetError(
            "The loss gets logits of shape (batch, classes) and integer labels of shape (batch,). "
            "If it needs one-hot labels, call jax.nn.one_hot in it, or take "
            f"optax.softmax_cross_entropy_with_integer_labels. It failed with: {error}"
        ) from error
    if shape != (classes + 1,):
        raise ScratchnetError(
            f"The loss must return one value for each example, but for {classes + 1} examples it "
            f"returned the shape {shape}. Leave the mean to scratchnet."
        )
    return loss(logits, labels)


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
    """The network's output for each example, in order, with dropout off. Many examples
    go to the devices in turn, a batch at a time."""
    graph, variables = nnx.split(network)
    count = len(examples["tokens"])
    size, multiple = (128, 32) if count > _MANY else (32 if count > 8 else 8, 64)
    devices = jax.local_devices(backend=backend()) if count > _MANY else [None]
    copies = itertools.cycle([jax.device_put(variables, device) for device in devices])
    lengths = rounded_lengths(examples, multiple)
    order = np.argsort(lengths, kind="stable")
    parts = []
    for chosen in np.split(order, range(size, count, size)):
        filled = np.resize(chosen, size)
        batch = cut_to(
            {name: rows[filled] for name, rows in examples.items()}, lengths[chosen].max()
        )
        parts.append(forward_pass(forward, graph, next(copies), batch))
    outputs = np.concatenate(jax.device_get(parts))[:count][np.argsort(order)]
    require_finite(outputs, "The network's output")
    return outputs


def computation_hash(blueprint: Blueprint, loss: Any = None, optimizer: Any = None) -> str:
    """The hash of what a network computes: its first weights, its output and its gradients; and of
    what a user's loss and optimiser make of those.

    A class's source would miss the helpers and globals that it uses, and a notebook has no source.
    """
    shape = (2, blueprint.layout.config.max_length)
    tokens, seeds = np.ones(shape, np.int32), np.ones(2, np.uint32)

    def everything(tokens: Array, seeds: Array, rate: Array) -> Any:
        graph, variables = nnx.split(blueprint.new(0))
        params, rest = nnx.split_state(variables, nnx.Param, ...)

        def output(params: Any, seeds: Array | None) -> Array:
            logits = nnx.merge(graph, params, rest, copy=True)(tokens, tokens, seeds)
            return (_own_losses(loss, logits, tokens[:, 0]) if loss else logits).sum()  # type: ignore[no-any-return]

        gradients = jax.grad(output)(params, seeds)
        if optimizer is not None:
            rule = optimizer(rate) if callable(optimizer) else optimizer
            # A state that is not a constant, or the program would leave out how it is used.
            state = jax.tree.map(lambda x: x + rate.astype(x.dtype), rule.init(params))
            gradients = rule.update(gradients, state, params)
        return params, output(params, None), gradients

    return value_hash(jax.jit(everything).lower(tokens, seeds, np.float32(1)).as_text())
