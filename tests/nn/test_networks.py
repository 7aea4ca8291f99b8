import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from helpers import network_of
from scipy import special

from scratchnet import load_config, nn
from scratchnet.config.networks import ModelConfig
from scratchnet.messages import ScratchnetError
from scratchnet.networks import Aliases
from scratchnet.nn import Dropout, gradients, lstm, modern
from scratchnet.nn.layers import uniform
from scratchnet.nn.transformer import Attention
from scratchnet.nn.vocabulary import PAD, SEPARATOR, UNKNOWN
from scratchnet.text.marks import CAPITAL

RNG = np.random.default_rng(0)
MASK = np.arange(7) < np.array([7, 3, 5, 1])[:, None]
TOKENS, SEGMENTS = RNG.integers(3, 20, MASK.shape) * MASK, RNG.integers(0, 8, MASK.shape) * MASK
KINDS = {
    "transformer": {},
    "transformer-max": {"pooling": "max"},
    "modern": {"kind": "modern", "twins": True, "marks": True, "pooling": "sides"},
    "lstm-last": {"kind": "lstm", "pooling": "last"},
    "bidirectional": {"kind": "lstm", "bidirectional": True},
}


@pytest.fixture(autouse=True)
def _exact_products():
    """Training and prediction set this; these tests call the layers themselves."""
    with jax.default_matmul_precision("highest"):
        yield


def build(**changes):
    config = ModelConfig(width=8, heads=2, layers=2, feed_forward=16, **changes)
    return network_of(config, 21, 4)


@nnx.jit
def logits(model, tokens, segments):
    return model(tokens, segments)


@nnx.jit
def states(model, tokens):
    return model.encoder(tokens, SEGMENTS, MASK, Dropout())


@pytest.mark.parametrize("kind", ["transformer", "modern", "bidirectional", "lstm-last"])
def test_a_token_affects_its_own_row_and_no_other(kind):
    model, changed = build(**KINDS[kind]), TOKENS.copy()
    changed[0, 3] = 20
    moved = np.abs(states(model, changed) - states(model, TOKENS)).max(axis=-1)
    first_reached = 3 if kind == "lstm-last" else 0
    assert (moved[0, first_reached:] > 1e-5).all()
    assert not moved[0, :first_reached].any()
    assert not moved[1:].any()


@pytest.mark.parametrize("kind", KINDS)
def test_logits_are_the_same_alone_shuffled_and_with_more_padding(kind):
    model, order = build(**KINDS[kind]), np.array([2, 0, 3, 1])
    expected = logits(model, TOKENS, SEGMENTS)
    np.testing.assert_allclose(
        logits(model, TOKENS[1:2, :3], SEGMENTS[1:2, :3]), expected[1:2], atol=1e-5
    )
    np.testing.assert_allclose(
        logits(model, TOKENS[order], SEGMENTS[order]), expected[order], atol=1e-5
    )
    padded = logits(model, *(np.pad(x, ((0, 1), (0, 9))) for x in (TOKENS, SEGMENTS)))
    np.testing.assert_allclose(padded[:-1], expected, atol=1e-5)
    assert np.isfinite(padded[-1]).all()


def test_attention_equals_a_plain_reference():
    block, x = Attention(8, 2, rngs=nnx.Rngs(0)), RNG.normal(size=(4, 7, 8)).astype(np.float32)
    nnx.update(
        block,
        jax.tree.map(lambda p: RNG.normal(size=p.shape).astype(np.float32) / 2, nnx.state(block)),
    )
    actual, _ = block(jnp.asarray(x), MASK, Dropout())

    def linear(layer, x):
        return x @ np.asarray(layer.kernel[...]) + np.asarray(layer.bias[...])

    for row, length in enumerate(MASK.sum(axis=1)):
        q, k, v = (
            linear(layer, x[row, :length]) for layer in (block.query, block.key, block.value)
        )
        heads = [
            special.softmax(q[:, h] @ k[:, h].T / 2, axis=1) @ v[:, h]
            for h in (slice(0, 4), slice(4, 8))
        ]
        np.testing.assert_allclose(
            actual[row, :length], linear(block.out, np.hstack(heads)), atol=1e-5
        )


def test_the_recurrence_equals_a_plain_loop():
    inputs, kernel = RNG.normal(size=(5, 2, 12)), RNG.normal(size=(3, 12))
    hidden = cell = np.zeros((2, 3))
    for step, actual in zip(
        inputs, lstm.fast_recur(jnp.asarray(inputs), jnp.asarray(kernel)), strict=True
    ):
        write, forget, new, read = np.split(step + hidden @ kernel, 4, axis=1)
        cell = special.expit(forget + 1) * cell + special.expit(write) * np.tanh(new)
        hidden = special.expit(read) * np.tanh(cell)
        np.testing.assert_allclose(actual, hidden, atol=1e-5)


@pytest.mark.parametrize(
    ("fast", "plain", "shapes"),
    [
        (gradients.softmax, jax.nn.softmax, [(3, 5)]),
        (gradients.standardize, jax.nn.standardize, [(3, 5)]),
        (lstm.fast_recur, lstm.recur, [(5, 2, 12), (3, 12)]),
    ],
    ids=["softmax", "standardize", "recur"],
)
def test_hand_derived_gradients_equal_autodiff(fast, plain, shapes):
    arguments = [jnp.asarray(np.random.default_rng(1).normal(size=shape)) for shape in shapes]

    def value_and_gradients(function):
        value, pull_back = jax.vjp(function, *arguments)
        return value, *pull_back(jnp.cos(jnp.arange(value.size)).reshape(value.shape))

    both = jax.jit(lambda: (value_and_gradients(fast), value_and_gradients(plain)))()
    for actual, expected in zip(*both, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_word_order_matters_through_positions_alone():
    row, segments = TOKENS[:1], np.zeros_like(TOKENS[:1])
    for positions, same in (("none", True), ("sinusoidal", False)):
        model = build(positions=positions)
        assert (
            np.allclose(
                logits(model, row, segments), logits(model, row[:, ::-1], segments), atol=1e-5
            )
            == same
        )


def test_dropout_masks_are_independent_and_keep_the_mean():
    dropout, ones = Dropout(0.25, jnp.arange(4, dtype=jnp.uint32)), jnp.ones((4, 20_000))
    draws = np.concatenate([dropout(ones), dropout(ones)])
    np.testing.assert_allclose((draws == 0).mean(axis=1), 0.25, atol=0.015)
    np.testing.assert_allclose(draws.mean(), 1, atol=0.01)
    with_neighbours = np.concatenate([draws[:, 1:], draws[:, :-1]])
    assert np.abs(np.corrcoef(with_neighbours) - np.eye(16)).max() < 0.03


def test_stem_dropout_hides_stems_in_training_only():
    class Spy(nnx.Module):
        def __call__(self, tokens, segments, mask, dropout):
            seen.append(np.asarray(tokens))
            return jnp.zeros((*tokens.shape, 8))

    seen, tokens = [], np.tile([9, SEPARATOR, PAD], (2, 2000))
    model = nn.Classifier(Spy(), 4, stem_dropout=0.3, width=8, rngs=nnx.Rngs(0))
    model(tokens, tokens)
    model(tokens, tokens, np.array([1, 2], np.uint32))
    np.testing.assert_array_equal(seen[0], tokens)
    np.testing.assert_array_equal(seen[1][tokens != 9], tokens[tokens != 9])
    assert (seen[1][tokens == 9] == UNKNOWN).mean() == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("kind", ["transformer", "modern", "lstm"])
def test_bfloat16_is_close_to_float32_and_keeps_float32_weights(kind):
    half = build(kind=kind, dtype="bfloat16")
    assert states(half, TOKENS).dtype == jnp.bfloat16
    assert {str(x.dtype) for x in jax.tree.leaves(nnx.state(half))} == {"float32"}
    np.testing.assert_allclose(
        logits(half, TOKENS, SEGMENTS), logits(build(kind=kind), TOKENS, SEGMENTS), atol=0.08
    )


def test_system_b_transformer_has_the_published_size():
    config = load_config("system-b-transformer").model
    model = nnx.eval_shape(lambda: network_of(config, 5886, 4))
    assert sum(x.size for x in jax.tree.leaves(nnx.state(model))) == 4_670_468


def test_rotated_products_depend_on_the_distance_and_not_on_the_place():
    query, key = (np.tile(RNG.normal(size=8).astype(np.float32), (1, 6, 1, 1)) for _ in range(2))
    products = np.einsum("bqhd,bkhd->qk", modern.rotated(query), modern.rotated(key))
    np.testing.assert_allclose(products[1:, 1:], products[:-1, :-1], atol=1e-5)
    assert products[0, 0] == pytest.approx((query * key)[0, 0].sum(), abs=1e-5)
    assert len(np.unique(products[0].round(4))) == 6


def test_the_fused_attention_is_asked_for_what_the_plain_one_computes(monkeypatch):
    """JAX's own implementation stands in for cuDNN's, which needs a GPU."""
    block = modern.RotaryAttention(16, 2, rotates=True, stem_bias=False, rngs=nnx.Rngs(0))
    x, mask = jnp.asarray(RNG.normal(size=(4, 6, 16)), jnp.bfloat16), MASK[:, :6]
    monkeypatch.setattr(modern, "has_fused_attention", lambda: False)
    plain, _ = block(x, mask, None)
    attend, asked = jax.nn.dot_product_attention, []

    def on_xla(*arrays, implementation, **options):
        asked.append(implementation)
        return attend(*(array.astype(jnp.float32) for array in arrays), **options)

    monkeypatch.setattr(modern, "has_fused_attention", lambda: True)
    monkeypatch.setattr(jax.nn, "dot_product_attention", on_xla)
    fused, _ = block(x, mask, None)
    np.testing.assert_allclose(fused[mask], plain[mask].astype(jnp.float32), atol=0.05)
    assert asked == ["cudnn"]


def test_sides_are_pooled_apart():
    network = nn.Pooler(nn.ModernTransformer(21, width=8, rngs=nnx.Rngs(0)), pooling="sides")
    each, in_passage = network.states(TOKENS, SEGMENTS, None)[0], SEGMENTS[0] % 2 == 1
    expected = np.concatenate([each[~in_passage].max(axis=0), each[in_passage].max(axis=0)])
    np.testing.assert_allclose(network(TOKENS, SEGMENTS)[0], expected, atol=1e-5)


def test_an_alias_holds_throughout_an_example_and_comes_at_the_stated_rates():
    pad, separator, hashed, name, word = 0, 2, 5, 200, 201
    row = [name, word, hashed, separator, name, word, hashed, pad]
    tokens = np.tile(np.array(row, np.int32), (4000, 1))
    segments = np.where(tokens == name, CAPITAL, 0)
    seeds = np.random.default_rng(0).integers(2**32, size=len(tokens), dtype=np.uint32)

    seen = np.asarray(Aliases(0.5, 100)(tokens, segments, seeds))

    assert (seen[:, :3] == seen[:, 4:7]).all()
    assert (seen != tokens).mean(axis=0) == pytest.approx([0.5, 0.1, 0.99, 0] * 2, abs=0.02)
    assert set(seen[seen != tokens]) == set(range(3, 103))


def test_aliases_are_for_training_only_and_need_hashed_stems():
    tokens, seeds = np.arange(3, 19).reshape(2, 8), np.array([1, 2], np.uint32)
    plain = ModelConfig(width=8, hashed_stems=4, dropout=0, stem_dropout=0)
    without, aliased = (
        network_of(config, 21, 4) for config in (plain, dataclasses.replace(plain, aliases=1))
    )
    assert (aliased(tokens, tokens * 0) == without(tokens, tokens * 0)).all()
    assert (aliased(tokens, tokens * 0, seeds) != without(tokens, tokens * 0, seeds)).all()
    with pytest.raises(ScratchnetError, match="hashed_stems"):
        ModelConfig(aliases=0.5)


@pytest.mark.parametrize("pooling", ["mean", "max", "last", "sides"])
def test_what_a_users_encoder_puts_in_the_padding_never_counts(pooling):
    def pooled(padding):
        def encoder(tokens, segments, mask, dropout):
            return jnp.where(mask, tokens, padding)[..., None] * jnp.ones(8)

        return nn.Pooler(encoder, pooling=pooling, width=8)(TOKENS, SEGMENTS)

    np.testing.assert_array_equal(pooled(np.nan), pooled(0.0))


def test_first_weights_have_their_deviation_and_are_the_same_when_traced():
    key, other = jax.random.split(jax.random.key(0))
    drawn = np.asarray(uniform(key, (300, 200), 0.5))
    np.testing.assert_allclose(jax.jit(lambda key: uniform(key, (300, 200), 0.5))(key), drawn, 1e-6)
    assert (drawn.mean(), drawn.std()) == pytest.approx((0, 0.5), abs=0.01)
    rows = np.corrcoef([drawn.ravel(), np.roll(drawn.ravel(), 1), uniform(other, (60_000,), 1)])
    np.testing.assert_allclose(rows, np.eye(3), atol=0.02)
