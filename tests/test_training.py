import functools

import jax
import numpy as np
import optax
import pytest
from flax import nnx
from helpers import tiny
from hypothesis import given
from hypothesis import strategies as st

from scratchnet import ScratchnetError
from scratchnet.models.classifier import SequenceClassifier
from scratchnet.training import batches, loop, step
from scratchnet.training.checkpoints import to_arrays
from scratchnet.training.losses import cross_entropy
from scratchnet.training.weights import class_weights


def examples_of(count=27):
    rng = np.random.default_rng(0)
    tokens = batches.pad_rows([rng.integers(1, 20, rng.integers(2, 9)) for _ in range(count)])
    labels = rng.choice(3, count, p=[0.6, 0.3, 0.1]).astype(np.int32)
    weights = class_weights(labels, 3, "inverse")[labels].astype(np.float32)
    return {"tokens": tokens, "segments": tokens % 2, "labels": labels, "weights": weights}


def model_of(config):
    return SequenceClassifier(config.model, 20, 3, rngs=nnx.Rngs(0))


def last_batch(devices):
    """The 11 examples that are left of 27 after a batch of 16."""
    drawn = batches.epoch_batches(
        examples_of(), np.full(27, 8), np.random.default_rng(1), batch_size=16, devices=devices
    )
    return next(batch for batch in drawn if np.count_nonzero(batch["weights"]) == 11)


@pytest.mark.parametrize("kind", ["transformer", "lstm"])
def test_loss_and_gradients_agree_on_1_2_and_8_devices(kind):
    config = tiny(model__kind=kind, model__dropout=0.3)
    task, state = loop.start(model_of(config), cross_entropy, config.training)
    real = {name: array[:11] for name, array in last_batch(1).items()}

    def reference(params, seeds):
        logits = nnx.merge(task.graph, params, state.random)(
            real["tokens"], real["segments"], seeds
        )
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, real["labels"])
        return losses @ real["weights"] / real["weights"].sum()

    expected = jax.jit(jax.value_and_grad(reference))(state.params, real["seeds"])
    assert abs(jax.jit(reference)(state.params, None) - expected[0]) > 1e-3, "dropout must be on"
    one = jax.jit(functools.partial(step.loss_and_gradients, task))(state, last_batch(1))
    several = jax.pmap(
        functools.partial(step.loss_and_gradients, task, axis="d"), "d", in_axes=(None, 0)
    )
    shards = [{k: v.reshape(n, -1, *v.shape[1:]) for k, v in last_batch(n).items()} for n in (2, 8)]
    for result in (one, *(several(state, shard) for shard in shards)):
        for actual, wanted in zip(jax.tree.leaves(result), jax.tree.leaves(expected), strict=True):
            np.testing.assert_allclose(actual, np.broadcast_to(wanted, actual.shape), atol=2e-6)


def test_the_loop_gives_the_same_losses_when_devices_do_not_divide_the_batch():
    def losses(devices):
        config = tiny(training__devices=devices, training__epochs=3, training__learning_rate=0.01)
        history = loop.train(
            model_of(config), cross_entropy, examples_of(), config.training, seed=0
        )
        return [epoch["train_loss"] for epoch in history]

    np.testing.assert_allclose(losses(3), losses(1), atol=1e-4)


@given(
    st.lists(st.integers(1, 70), min_size=1, max_size=50),
    st.integers(1, 9),
    st.integers(1, 4),
    st.integers(1, 4),
)
def test_an_epoch_has_every_example_once_whole_and_in_few_shapes(lengths, size, buckets, devices):
    rows = [[number] * length for number, length in enumerate(lengths, 1)]
    examples = {"tokens": batches.pad_rows(rows), "weights": np.ones(len(rows))}
    padded = batches.bucket_lengths(batches.lengths_of(examples), buckets)
    drawn = list(
        batches.epoch_batches(
            examples, padded, np.random.default_rng(0), batch_size=size, devices=devices
        )
    )
    seen = [
        row[row > 0].tolist() for batch in drawn for row in batch["tokens"][batch["weights"] > 0]
    ]
    assert sorted(seen) == rows
    assert len({batch["tokens"].shape for batch in drawn}) <= buckets
    assert all(
        len(batch["seeds"]) == len(batch["tokens"]) and len(batch["tokens"]) % devices == 0
        for batch in drawn
    )


@pytest.mark.parametrize(("scheme", "ratio"), [("none", 1), ("sqrt", 3), ("inverse", 9)])
def test_class_weights(scheme, ratio):
    labels = np.array([0] * 9 + [1])
    weights = class_weights(labels, 2, scheme)
    assert (weights[1] / weights[0], weights[labels].mean()) == pytest.approx((ratio, 1))


def test_training_stops_early_and_keeps_the_best_epoch():
    config = tiny(training__epochs=9, training__patience=2)
    model, scores, seen = model_of(config), iter([0.2, 0.5, 0.5, 0.4, 0.9]), []

    def validate():
        seen.append(to_arrays(nnx.state(model))["head.kernel"])
        return {"macro_f1": next(scores)}

    history = loop.train(
        model, cross_entropy, examples_of(), config.training, seed=0, validate=validate
    )
    assert len(history) == 4
    assert [np.array_equal(model.head.kernel[...], kernel) for kernel in seen] == [
        False,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(("count", "epochs"), [(27, 100), (16 * 45, 10), (16 * 400, 3)])
def test_the_number_of_epochs_follows_the_size_of_the_data(count, epochs):
    config = tiny(training__epochs=0)
    history = loop.train(
        model_of(config), cross_entropy, examples_of(count), config.training, seed=0
    )
    assert len(history) == epochs


def test_a_non_finite_loss_stops_training():
    config = tiny(training__learning_rate=1e30)
    with pytest.raises(ScratchnetError, match=r"epoch 1.*not finite.*learning_rate"):
        loop.train(model_of(config), cross_entropy, examples_of(), config.training, seed=0)


@pytest.mark.parametrize("devices", [1, 2])
@pytest.mark.parametrize(
    "changes",
    [{}, {"model__kind": "lstm", "model__bidirectional": True, "model__dtype": "bfloat16"}],
    ids=["transformer", "lstm"],
)
def test_the_step_lowers_for_cuda_and_tpu(changes, devices):
    config = tiny(**changes)
    task, state = loop.start(model_of(config), cross_entropy, config.training)
    arguments = (state, last_batch(1), np.float32(0.1))
    if devices > 1:
        arguments = jax.tree.map(lambda x: np.stack([x] * devices), arguments)
    leaves, tree = jax.tree.flatten(arguments)
    compiled = step.compiled_step(task, tuple(jax.devices()[:devices]))
    flat = jax.jit(lambda *leaves: jax.tree.leaves(compiled(*tree.unflatten(leaves))))
    exported = jax.export.export(flat, platforms=["cuda", "tpu"])(*leaves)
    assert exported.nr_devices == devices
    assert ("all_reduce" in exported.mlir_module()) == (devices > 1)
