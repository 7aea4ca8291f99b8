import itertools
from dataclasses import replace
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from helpers import ROOT, network_of, tiny
from hypothesis import given
from hypothesis import strategies as st

from scratchnet import ScratchnetError, load_config, nn
from scratchnet.cli.hosts import Cluster, joined
from scratchnet.config.own import NO_PARTS
from scratchnet.data.cross_fit import and_all, cross_fit, one_by_one
from scratchnet.data.files.manifests import array_bytes
from scratchnet.data.labels import STANCES
from scratchnet.nn import epochs, members, modern
from scratchnet.nn.batches import choose_buckets, cut_to, plan_epoch, rounded_lengths
from scratchnet.nn.devices import local_shares
from scratchnet.nn.losses import Classification
from scratchnet.nn.members import CHUNK
from scratchnet.nn.parameters import weights_of
from scratchnet.nn.prediction import forward_pass
from scratchnet.nn.step import State, compile_for, split_model, train_step
from scratchnet.nn.vocabulary import pad_rows
from scratchnet.training import settings_of
from scratchnet.unlabelled.masked import MaskedModel, masked_loss
from scratchnet.verdict.builder import Builder

OBJECTIVE = Classification()


def examples_of(count=27):
    rng = np.random.default_rng(0)
    tokens = pad_rows([rng.integers(1, 20, rng.integers(2, 15)) for _ in range(count)], 16)
    labels = rng.choice(3, count, p=[0.6, 0.3, 0.1]).astype(np.int32)
    return {"tokens": tokens, "segments": tokens % 2, "labels": labels}


def small(config, seed=0):
    return network_of(config.model, 20, 3, seed)


def fit(config, examples=None, weights=None, **options):
    examples = examples or examples_of()
    weights = np.ones((1, len(examples["labels"]))) if weights is None else weights
    seeds = range(len(weights))
    start = [small(config, seed) for seed in seeds]
    settings, ensemble = (
        settings_of(config.training, config.model),
        epochs.Ensemble(start, seeds, seeds),
    )
    [outcome] = epochs.train([ensemble], OBJECTIVE, examples, weights, settings, **options)
    if isinstance(outcome, ScratchnetError):
        raise outcome
    return outcome


def head_of(network):
    return np.asarray(network.head.kernel[...])


@pytest.mark.usefixtures("on_cpu")
@pytest.mark.parametrize("kind", ["transformer", "lstm"])
def test_loss_and_gradients_agree_on_1_2_and_8_devices(kind):
    config, real = tiny(model__kind=kind, model__dropout=0.3), examples_of(11)
    graph, params, keys = split_model(small(config))
    real |= {"weights": real["labels"] + np.float32(0.5), "seeds": np.arange(11, dtype=np.uint32)}

    def reference(params, seeds):
        logits = nnx.merge(graph, params, keys)(real["tokens"], real["segments"], seeds)
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, real["labels"])
        return losses @ real["weights"] / real["weights"].sum()

    expected = jax.jit(jax.value_and_grad(reference))(params, real["seeds"])
    assert abs(jax.jit(reference)(params, None) - expected[0]) > 1e-3, "dropout must be on"
    sgd = optax.sgd(1.0)  # so that a step takes away just the gradient

    def take(axis, state, _, batch):
        options = {"graph": graph, "rng_state": keys, "objective": OBJECTIVE, "optimizer": sgd}
        return train_step(state, batch, axis=axis, **options)

    for devices in (jax.devices("cpu")[:count] for count in (1, 2, 8)):
        first, rows = State(np.int32(0), params, sgd.init(params)), local_shares(real, devices, 0)
        state, loss = compile_for(take, devices)(first, None, rows)
        result = loss, jax.tree.map(np.subtract, params, state.params)
        for actual, wanted in zip(jax.tree.leaves(result), jax.tree.leaves(expected), strict=True):
            np.testing.assert_allclose(actual, wanted, atol=2e-6)


def test_training_equals_a_plain_loop_over_optax():
    """Two members, two lengths, and more steps than a chunk holds."""
    changes = {"training__batch_size": 2, "training__buckets": 2, "training__weight_decay": 0.1}
    config, examples = (
        tiny(**changes, training__epochs=1, training__learning_rate=0.01),
        examples_of(90),
    )
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 2], (2, 90), p=[0.1, 0.3, 0.3, 0.3])
    trained, _ = fit(config, examples, weights)
    plan = plan_epoch(
        weights, rounded_lengths(examples, 8) // 8 - 1, [0, 1], [0, 1], epoch=1, batch_size=2
    )
    steps = len(plan.buckets)
    assert steps > CHUNK

    def rate(step):
        done = (step + 0.5) / steps
        return 0.01 * jnp.minimum(done / 0.1, (1 - done) / 0.9)

    optimizer = optax.chain(optax.clip_by_global_norm(1), optax.adamw(rate, weight_decay=0.1))
    graph = nnx.graphdef(small(config))

    @jax.jit
    @jax.default_matmul_precision("highest")
    def step(params, moments, batch, counted):
        def loss(params):
            return OBJECTIVE(nnx.merge(graph, params), batch) @ counted / counted.sum()

        changes, moments = optimizer.update(jax.grad(loss)(params), moments, params)
        return optax.apply_updates(params, changes), moments

    for member in range(2):
        params = nnx.state(small(config, member))
        moments = optimizer.init(params)
        for chosen, counted, seeds in zip(*(part[member] for part in plan.rows), strict=True):
            batch = {name: rows[chosen] for name, rows in examples.items()} | {"seeds": seeds}
            # Attention's dropout masks depend on the padded length.
            length = 8 if plan.buckets[int(moments[1][0].count)] == 0 else 16
            params, moments = step(params, moments, cut_to(batch, length), counted)
        np.testing.assert_allclose(
            head_of(trained[member]), params["head"]["kernel"][...], atol=1e-4
        )


@pytest.mark.usefixtures("on_cpu")
@pytest.mark.parametrize(("devices", "vmapped"), [(3, False), (1, True), (2, True)])
def test_the_losses_are_the_same_vmapped_and_on_devices_that_do_not_divide_the_batch(
    devices, vmapped, monkeypatch
):
    def losses(devices):
        config = tiny(training__devices=devices, training__epochs=3, training__learning_rate=0.01)
        _, history = fit(config, weights=np.arange(27) % 3 != np.arange(3)[:, None])
        return [epoch["train_loss"] for epoch in history]

    expected = losses(1)
    monkeypatch.setattr(epochs, "vmap_is_faster", lambda: vmapped)
    np.testing.assert_allclose(losses(devices), expected, atol=1e-4)


def test_a_member_learns_nothing_from_the_examples_that_it_holds_out():
    examples, weights = examples_of(), np.stack([np.arange(27) < 20, np.arange(27) >= 7]) * 1.0
    before, _ = fit(tiny(), examples, weights)
    examples["labels"][20:] = (examples["labels"][20:] + 1) % 3
    after, _ = fit(tiny(), examples, weights)
    assert [np.array_equal(head_of(a), head_of(b)) for a, b in zip(before, after, strict=True)] == [
        True,
        False,
    ]


@given(
    st.lists(st.integers(1, 70), min_size=1, max_size=50),
    st.integers(1, 9),
    st.integers(1, 4),
    st.integers(0, 99),
)
def test_an_epoch_gives_each_member_its_examples_once_whole_and_in_few_shapes(
    lengths, size, most, seed
):
    examples = {"tokens": pad_rows([[1] * length for length in lengths], 70)}
    weights = np.random.default_rng(seed).integers(0, 3, (3, len(lengths)))
    edges = choose_buckets(rounded := rounded_lengths(examples, 8), most)
    plan = plan_epoch(
        weights, np.searchsorted(edges, rounded), range(3), range(3), epoch=1, batch_size=size
    )
    assert len(edges) <= most and max(edges) <= 70
    for own, chosen, counted in zip(weights, plan.rows.examples, plan.rows.weights, strict=True):
        assert np.bincount(chosen.ravel(), counted.ravel(), len(own)).tolist() == own.tolist()
        longest = np.where(counted > 0, np.array(lengths)[chosen], 0).max(axis=1)
        assert (longest <= np.array(edges)[plan.buckets]).all()


def test_balanced_sampling_draws_by_weight_and_counts_each_draw_once():
    weights = np.array([[1.0] * 3600 + [9.0] * 400 + [0.0] * 100])
    plan = plan_epoch(
        weights, np.zeros(4100, int), [0], [0], epoch=1, batch_size=32, balanced_sampling=True
    )
    drawn = plan.rows.examples[plan.rows.weights == 1]
    assert (len(drawn), drawn.max() < 4000) == (4000, True)
    assert (drawn >= 3600).mean() == pytest.approx(0.5, abs=0.03)


def test_a_training_stopped_within_an_epoch_resumes_to_the_same_bytes(
    tmp_path, monkeypatch, caplog
):
    config, examples = tiny(training__batch_size=1), examples_of(3 * CHUNK)
    [whole], history = fit(config, examples)
    take, calls = members.Trainer.run, itertools.count(1)

    def interrupted(*arguments):
        if next(calls) == 5:
            raise KeyboardInterrupt
        return take(*arguments)

    monkeypatch.setattr(epochs, "SAVE_SECONDS", 0)
    monkeypatch.setattr(members.Trainer, "run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit(config, examples, checkpoint=tmp_path / "a.bin")
    with caplog.at_level("INFO", "scratchnet"):
        [resumed], resumed_history = fit(config, examples, checkpoint=tmp_path / "a.bin")
    assert f"Resuming after step {4 * CHUNK}" in caplog.messages
    assert array_bytes(weights_of(resumed)) == array_bytes(weights_of(whole))
    assert resumed_history == history


def test_cross_fitting_gives_each_example_the_output_of_those_who_did_not_learn_it():
    folds = and_all(np.array([[1, 0, 0, 1], [0, 1, 0, 1]], bool))
    fitted = cross_fit(one_by_one(lambda at: at.tolist()), lambda saw, at: [saw] * len(at), folds)
    assert fitted.members == [[1, 2], [0, 2], [0, 1, 2, 3]]
    assert fitted.outputs == [{0: [1, 2]}, {1: [0, 2]}, {}, {0: [1, 2], 1: [0, 2]}]


@pytest.mark.parametrize(("scheme", "ratio"), [("none", 1), ("sqrt", 3), ("inverse", 9)])
def test_class_weights(scheme, ratio):
    labels = np.array([0] * 9 + [1])
    weights = nn.class_weights(labels, scheme)
    assert (weights[1] / weights[0], weights[labels].mean()) == pytest.approx((ratio, 1))


def test_training_stops_early_and_keeps_the_best_epoch():
    scores, seen = iter([0.2, 0.5, 0.5, 0.4, 0.9]), []

    def validate(networks):
        seen.append(head_of(networks[0]))
        return {"macro_f1": next(scores)}

    [network], history = fit(tiny(training__epochs=9, training__patience=2), validate=validate)
    assert [epoch.get("chosen", False) for epoch in history] == [False, True, False, False]
    assert [np.array_equal(head_of(network), head) for head in seen] == [False, True, False, False]


@pytest.mark.parametrize(("count", "passes"), [(27, 100), (16 * 45, 10), (16 * 400, 3)])
def test_the_number_of_epochs_follows_the_size_of_the_data(count, passes):
    assert len(fit(tiny(training__epochs=0), examples_of(count))[1]) == passes


def test_a_non_finite_loss_stops_training():
    with pytest.raises(ScratchnetError, match=r"epoch 1.*not finite.*learning_rate"):
        fit(tiny(training__learning_rate=1e30))


def lowered_for_accelerators(config, devices=1, platforms=("cuda", "tpu"), masked=False, **options):
    examples, network, loss = examples_of(), small(config), OBJECTIVE
    if masked:
        size = network.encoder.embedding.tokens.num_embeddings
        network, loss = MaskedModel(network, size, rngs=nnx.Rngs(0)), masked_loss
    settings, chosen = settings_of(config.training, config.model), jax.devices("cpu")[:devices]
    program, constants, state = epochs.prepare([network] * 2, loss, examples, settings, 1)
    plan = plan_epoch(np.ones((2, 27)), np.zeros(27, int), [0, 1], [0, 1], epoch=1, batch_size=16)
    shared = constants, plan.buckets, np.int32(2)
    leaves, tree = jax.tree.flatten((state, shared, local_shares(plan.rows, chosen, axis=-1)))
    compiled = members.compiled(program._replace(vmapped=True), tuple(chosen))
    flat = jax.jit(lambda *leaves: jax.tree.leaves(compiled(*tree.unflatten(leaves))))
    return jax.export.export(flat, platforms=platforms, **options)(*leaves)


def steps_of_presets():
    """Each preset's networks, narrow and with one layer. Presets that are then alike share one."""
    narrow = {"width": 16, "heads": 2, "layers": 1, "feed_forward": 16, "hashed_stems": 4}
    steps = {}
    for file in sorted((ROOT / "configs").glob("*.toml")):
        config = load_config(file)
        parts = {file.stem: (config.model, config.training)}
        if config.has_referee:
            referee = Builder(config, STANCES, config.text.tokenizer, NO_PARTS).referee().networks
            parts[f"{file.stem}-referee"] = referee.architecture.model, referee.training
        for name, (model, training) in parts.items():
            shrunk = replace(model, **narrow)
            steps.setdefault((shrunk, False), name)
            if training.masked_tokens:
                steps.setdefault((shrunk, True), f"{name}-masked")
    both_ways = tiny(model__kind="lstm", model__bidirectional=True, model__dtype="bfloat16")
    steps[both_ways.model, False] = "bidirectional"
    return [pytest.param(*step, id=name) for step, name in steps.items()]


@pytest.mark.usefixtures("on_cpu")
@pytest.mark.parametrize(("model", "masked"), steps_of_presets())
def test_every_presets_step_lowers_for_cuda_and_tpu(model, masked):
    """With two members on two devices. CUDA's has no scatter, which is slow when deterministic."""
    config = SimpleNamespace(model=model, training=tiny().training)
    for platform, scatters in {"cuda": 0, "tpu": 1}.items():
        exported = lowered_for_accelerators(config, 2, [platform], masked)
        assert exported.nr_devices == 2
        assert "all_reduce" in exported.mlir_module()
        assert exported.mlir_module().count('"stablehlo.scatter"') == scatters


@pytest.mark.usefixtures("on_cpu")
def test_one_device_sums_nothing_across_devices():
    assert "all_reduce" not in lowered_for_accelerators(tiny()).mlir_module()


@pytest.mark.usefixtures("on_cpu")
def test_cudnns_own_attention_lowers_for_cuda_with_two_members(monkeypatch):
    """Only the questions about the machine are answered for it."""
    from jax._src.cudnn import fused_attention_stablehlo as cudnn

    monkeypatch.setattr(cudnn, "check_cudnn_version", lambda: 91_000)
    monkeypatch.setattr(cudnn, "check_compute_capability", lambda least: True)
    monkeypatch.setattr(modern, "has_fused_attention", lambda: True)
    config = tiny(model__kind="modern", model__width=16, model__dtype="bfloat16")
    calls = ["__cudnn$fmhaSoftmax", "__cudnn$fmhaSoftmaxBackward"]
    allowed = list(map(jax.export.DisabledSafetyCheck.custom_call, calls))
    program = lowered_for_accelerators(config, 1, ["cuda"], disabled_checks=allowed).mlir_module()
    assert all(call in program for call in calls)


@pytest.mark.parametrize(
    ("dtype", "precision"), [("float32", "HIGHEST"), ("tensorfloat32", "HIGH")]
)
def test_every_product_of_training_and_prediction_has_the_stated_precision(dtype, precision):
    config = tiny(model__dtype=dtype)
    predicting = jax.jit(forward_pass, static_argnums=(0, 1, 2)).lower(
        lambda own, b: own(b["tokens"], b["segments"]),
        config.model.precision,
        *nnx.split(small(config)),
        examples_of(),
    )
    for program in (lowered_for_accelerators(config).mlir_module(), predicting.as_text()):
        products = [line for line in program.splitlines() if "stablehlo.dot_general" in line]
        assert products
        assert all(f"precision = [{precision}, {precision}]" in line for line in products)


@pytest.mark.parametrize(
    ("tasks", "task", "visible", "expected"),
    [
        ("1(x2)", 0, "0,1,2,3", [0, 1, 2, 3]),
        ("4,2", 1, "4,5,6,7", [2, 3]),
        ("4(x2)", 3, "3", [0]),
        ("1", 0, "", None),
    ],
)
def test_a_slurm_task_asks_for_its_whole_share_of_the_gpus(
    monkeypatch, tasks, task, visible, expected
):
    slurm = {"SLURM_STEP_TASKS_PER_NODE": tasks, "SLURM_LOCALID": str(task), "SLURM_NODEID": "1"}
    for name, value in (slurm | {"CUDA_VISIBLE_DEVICES": visible}).items():
        monkeypatch.setenv(name, value)
    asked = {}
    monkeypatch.setattr(jax.distributed, "initialize", lambda **options: asked.update(options))
    monkeypatch.setattr(jax.config, "update", lambda name, value: None)
    with joined(Cluster()):
        assert asked["local_device_ids"] == expected
