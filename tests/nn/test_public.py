"""`scratchnet.nn` as a user meets it. docs/networks.md is run by tests/test_examples.py."""

import functools
import pickle
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from flax import nnx
from sklearn.utils.class_weight import compute_class_weight

from scratchnet import ScratchnetError, ScratchnetWarning, nn
from scratchnet.nn.optimizers import muon
from scratchnet.nn.parameters import to_arrays, weights_of

LABELS = np.arange(64) % 4 // 3
CLAIMS = [f"Town{n % 7} has a mill" for n in range(64)]
PASSAGES = [f"It has {['one', 'no'][label]} mill" for label in LABELS]
VOCABULARY = nn.Vocabulary.fit(CLAIMS + PASSAGES, max_length=16)
INPUTS = VOCABULARY.encode(CLAIMS, PASSAGES)


def classifier(**options):
    rngs = nnx.Rngs(0)
    return nn.Classifier(
        nn.Transformer(len(VOCABULARY), width=8, rngs=rngs), 2, rngs=rngs, **options
    )


def fitted(labels=LABELS, **options):
    model = classifier()
    history = nn.fit(model, INPUTS, labels, **{"epochs": 2, "devices": 1} | options)
    return model, history


def same_weights(one, other):
    return jax.tree.all(jax.tree.map(np.array_equal, weights_of(one), weights_of(other)))


def test_the_core_loads_none_of_the_pipeline_and_a_vocabulary_no_jax():
    code = """
import sys
from scratchnet import nn
nn.Vocabulary.fit(["ice melts"]).encode(["ice"])
assert "jax" not in sys.modules
[getattr(nn, name) for name in nn.__all__]
print(*sorted({name.split(".")[1] for name in sys.modules if name.startswith("scratchnet.")}))
"""
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert said.stdout.split() == ["messages", "nn", "text"], said.stderr


def test_a_vocabulary_writes_the_claim_a_separator_and_the_passages():
    vocabulary = nn.Vocabulary.fit(["Seas are rising", "The sea is not rising"])
    inputs = pickle.loads(pickle.dumps(vocabulary)).encode(["Seas rise"], [["Not rising", "Zzz"]])
    stems = [vocabulary.stems[id] for id in inputs["tokens"][0, :8]]
    assert " ".join(stems) == "sea rise <separator> not rise <separator> <unknown> <pad>"
    assert inputs["segments"][0, :8].tolist() == [0, 2, 1, 1, 3, 1, 1, 0]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: nn.Vocabulary.fit("one text"), "list of texts"),
        (lambda: nn.Vocabulary.fit(["a"], stemmer="snowbal"), "snowball"),
        (lambda: VOCABULARY.encode(["a", float("nan")]), "nan"),
        (lambda: VOCABULARY.encode(["a"], ["b", "c"]), "1 claims"),
        (lambda: nn.Transformer(9, width=9, rngs=nnx.Rngs(0)), "heads"),
        (lambda: nn.Vocabulary.fit(pd.DataFrame({"claim": CLAIMS})), "DataFrame"),
        (lambda: nn.predict(classifier(), CLAIMS), "Vocabulary.encode"),
        (lambda: nn.predict(classifier().encoder, INPUTS), "Classifier"),
        (lambda: nn.predict(classifier(), {k: 9 * v for k, v in INPUTS.items()}), "vocabulary"),
        (lambda: nn.fit(classifier(), INPUTS | {"weight": LABELS}, LABELS), "weights"),
        (lambda: fitted(validation=0.2), "pair"),
        (lambda: fitted(class_weights={0: 1, 1: 2}), "list of 2"),
        (lambda: classifier(dropout=1), "below 1"),
        (lambda: classifier(pooling="avg"), "mean"),
        (lambda: fitted(LABELS + 1), "from 0 to 1"),
        (lambda: fitted(LABELS.astype(str)), "integers"),
        (lambda: fitted(LABELS[1:]), "64 inputs"),
        (lambda: fitted(weights=-np.ones(64)), "negative"),
        (lambda: fitted(class_weights="balanced"), "inverse"),
        (lambda: fitted(loss=optax.softmax_cross_entropy), "one_hot"),
    ],
)
def test_a_mistake_gets_a_message_that_names_it(call, cause):
    with pytest.raises(ScratchnetError, match=cause):
        call()


def test_inverse_class_weights_equal_scikit_learns():
    labels = np.random.default_rng(0).choice(3, 200, p=[0.7, 0.2, 0.1])
    expected = compute_class_weight("balanced", classes=np.arange(3), y=labels)
    np.testing.assert_allclose(nn.class_weights(labels), expected)


def test_label_smoothing_and_focal_loss_equal_their_formulas():
    logits, labels = np.random.default_rng(0).normal(size=(6, 4)), np.arange(6) % 3
    allowed = np.tile([True, True, True, False], (6, 1))
    targets = optax.smooth_labels(jnp.eye(3)[labels], 0.2)
    smoothed = nn.cross_entropy(logits, labels, smoothing=0.2, allowed=allowed)
    np.testing.assert_allclose(smoothed, optax.softmax_cross_entropy(logits[:, :3], targets), 1e-5)
    p = (np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True))[range(6), labels]
    np.testing.assert_allclose(
        nn.cross_entropy(logits, labels, focal=2), -((1 - p) ** 2) * np.log(p), 1e-4
    )
    sure = jax.grad(lambda x: nn.cross_entropy(x, labels, smoothing=0.1, focal=0.5).sum())
    assert np.isfinite(sure(200 * jnp.eye(4)[labels])).all()


def test_fit_learns_in_place_and_keeps_the_epoch_that_validation_chose():
    contrary = INPUTS, 1 - LABELS
    options = {"epochs": 30, "learning_rate": 0.02, "select_by": "loss", "patience": 0}
    model, _ = fitted(**options)
    assert (nn.predict(model, INPUTS).argmax(axis=1) == LABELS).all()
    model, history = fitted(validation=contrary, **options)
    [chosen] = [epoch for epoch in history if epoch.get("chosen")]
    loss = -np.log(nn.predict(model, INPUTS)[range(64), 1 - LABELS]).mean()
    assert loss == pytest.approx(chosen["loss"]) == min(epoch["loss"] for epoch in history)
    assert chosen["epoch"] < 30


def test_fit_follows_its_seed_and_ignores_the_labels_of_rows_without_weight():
    weights, changed = np.arange(64) < 40, np.where(np.arange(64) < 40, LABELS, 1)
    first = fitted(weights=weights, class_weights="inverse")[0]
    assert same_weights(first, fitted(changed, weights=weights, class_weights="inverse")[0])
    assert not same_weights(first, fitted(weights=weights, class_weights="inverse", seed=1)[0])


def test_weights_count_alike_however_they_are_given():
    by_class, model = np.array([1.0, 4.0]), classifier()
    nn.fit(model, INPUTS | {"weights": by_class[LABELS]}, LABELS, epochs=2, devices=1)
    assert same_weights(model, fitted(class_weights=by_class)[0])
    assert not same_weights(model, fitted()[0])


def test_a_checkpoint_serves_only_its_own_training_and_replaces_no_other_file(tmp_path):
    fitted(checkpoint=tmp_path / "a")
    for changes in ({"labels": 1 - LABELS}, {"epochs": 1}, {"seed": 1}):
        with pytest.warns(ScratchnetWarning, match="starts again"):
            again, _ = fitted(checkpoint=tmp_path / "a", **changes)
        assert same_weights(again, fitted(**changes)[0])
    (notes := tmp_path / "notes.txt").write_text("mine")
    for path in (notes, tmp_path):
        with pytest.raises(ScratchnetError, match="not a checkpoint"):
            fitted(checkpoint=path)
    assert notes.read_text() == "mine"


@pytest.mark.usefixtures("on_cpu")
def test_a_step_is_pure_and_the_same_on_devices_that_do_not_divide_the_batch():
    model, batch, found = classifier(dropout=0.3), INPUTS | {"labels": LABELS}, []
    for devices in (1, 3):
        step, first = nn.make_step(model, optax.sgd(0.1), devices=devices)
        second, loss = step(first, batch)
        assert step(first, batch)[1] == loss
        found.append([loss, step(second, batch)[1]])
    np.testing.assert_allclose(*found, atol=1e-5)
    assert same_weights(model, classifier())


def test_a_pair_model_gets_each_side_from_the_first_column():
    def spy(claim, passage, dropout):
        sides.extend([claim, passage])
        return jnp.zeros((2, 2))

    sides, inputs = [], VOCABULARY.encode(["Town1 has a mill", "mill"], ["no mill", []])
    nn.PairClassifier(spy, 2)(**inputs)
    said = [
        [
            [VOCABULARY.stems[id] for id in row[real]]
            for row, real in zip(side.tokens, side.mask, strict=True)
        ]
        for side in sides
    ]
    assert said == [[["town1", "mill"], ["mill"]], [["no", "mill"], []]]
    assert sides[1].segments[0, :3].tolist() == [1, 3, 0]


@pytest.mark.parametrize("name", ["adamw", "muon"])
def test_a_named_optimizer_is_that_function_with_the_weight_decay(name):
    function = {"adamw": optax.adamw, "muon": muon}[name]
    named, _ = fitted(optimizer=name, weight_decay=5.0)
    for decay in (5.0, 0.0):
        own, _ = fitted(optimizer=functools.partial(function, weight_decay=decay))
        kernels = (one.encoder.layers[0].expand.kernel[...] for one in (named, own))
        assert np.allclose(*kernels, atol=1e-5) == bool(decay)


@pytest.mark.parametrize("optimizer", ["adam", None])
def test_an_unknown_optimizer_is_refused(optimizer):
    with pytest.raises(ScratchnetError, match=r"optimizer can't be .*adamw"):
        fitted(optimizer=optimizer)


def test_muon_evens_out_the_updates_of_the_blocks_and_leaves_the_rest_to_adam():
    rngs = nnx.Rngs(0)
    encoder = nn.ModernTransformer(40, width=16, layers=1, heads=2, rngs=rngs)
    params = nnx.state(nn.Classifier(encoder, 2, rngs=rngs), nnx.Param)
    draw = np.random.default_rng(0)
    gradients = jax.tree.map(lambda x: np.float32(draw.normal(1, 1, x.shape)), params)

    def first_update(optimizer):
        return to_arrays(jax.jit(optimizer.update)(gradients, optimizer.init(params), params)[0])

    ours, adams = first_update(muon(0.1)), first_update(optax.nadam(0.1))
    differing = {name for name in ours if not np.allclose(ours[name], adams[name])}
    assert differing == {name for name in ours if "blocks" in name and "kernel" in name}
    gate = "encoder.blocks.0.gate.kernel"
    assert np.linalg.cond(ours[gate]) < 2 < 5 < np.linalg.cond(adams[gate])
