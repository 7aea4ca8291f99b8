import json
import pickle
import sys

import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from helpers import LINEAR, ONE_NETWORK, QUICK, ROOT, SAMPLES, TINY, tiny
from tensorboardX.proto.event_pb2 import Event

from scratchnet import (
    Claim,
    Dataset,
    FactChecker,
    ScratchnetError,
    ScratchnetWarning,
    load_config,
    load_dataset,
    run_study,
    summarise,
)
from scratchnet.config.own import OwnParts
from scratchnet.nn.losses import Classification
from scratchnet.report.sources import statement
from scratchnet.runs import parts_hash

COURSE = SAMPLES / "course"
SINGLE = {"verdict__combine": "probabilities", "ranker__kind": "none"}


class Bag(nnx.Module):
    def __init__(self, config, vocabulary_size, *, rngs, hidden=3, scale=1.0):
        self.tokens = nnx.Embed(vocabulary_size, hidden, rngs=rngs)
        self.out, self.scale = nnx.Linear(hidden, config.width, rngs=rngs), scale

    def __call__(self, tokens, segments, mask, dropout):
        return self.out(self.tokens(tokens)) * self.scale * SETTINGS["gain"]


SETTINGS = {"gain": 1.0}


def scaled_loss(logits, labels, factor=1.0):
    return factor * optax.softmax_cross_entropy_with_integer_labels(logits, labels)


def lengths(claim, passages):
    return {"letters": [len(text) for text in passages]}


def last_first(query, candidates):
    return {passage.id: float(n) for n, passage in enumerate(candidates)}


def logits_as_network(logits):
    return lambda tokens, segments, seeds: logits


def test_own_loss_and_optimizer_take_the_steps_and_the_callback_sees_them():
    def fit(**changes):
        seen, config = [], tiny(**SINGLE, training__clip=0, training__held_out=0.4, **changes)
        checker = FactChecker(config, encoder=Bag, loss=scaled_loss, optimizer=optax.sgd)
        return checker.fit(load_dataset(COURSE), callback=seen.append), seen

    # Under plain SGD, but not under Adam, a larger loss is the same as a larger rate.
    one, seen = fit(own__loss__factor=4, training__learning_rate=0.05)
    other, _ = fit(training__learning_rate=0.2)
    ours, theirs = (checker.run.learned["verdict"].weights for checker in (one, other))
    np.testing.assert_allclose(ours["network1.head.kernel"], theirs["network1.head.kernel"], 1e-4)
    assert one.history[0]["train_loss"] == pytest.approx(4 * other.history[0]["train_loss"])

    steps, epochs = ([m for m in seen if m["event"] == kind] for kind in ("step", "epoch"))
    assert [m["step"] for m in steps] == list(range(1, epochs[-1]["step"] + 1))
    for told, kept in zip(epochs, one.history, strict=True):
        losses = [m["train_loss"] for m in steps if m["epoch"] == told["epoch"]]
        assert told["train_loss"] == pytest.approx(np.mean(losses))
        assert told["macro_f1"] == kept["macro_f1"]


def _fitted_head(optimizer, **changes):
    checker = FactChecker(tiny(**SINGLE, **changes), encoder=Bag, optimizer=optimizer)
    return checker.fit(load_dataset(COURSE)).run.learned["verdict"].weights["network1.head.kernel"]


def test_an_optimizer_with_injected_hyperparams_follows_the_rate_and_its_schedule():
    injected = _fitted_head(optax.inject_hyperparams(optax.adam))
    np.testing.assert_allclose(injected, _fitted_head(optax.adam), atol=1e-6)


def test_an_optimizer_that_keeps_its_rate_as_state_starts_from_the_configs():
    ours = _fitted_head(optax.rprop, training__learning_rate=0.02)
    np.testing.assert_allclose(ours, _fitted_head(optax.rprop(0.02)), atol=1e-6)


@pytest.mark.parametrize("rows", [1, 4, 16])
def test_a_loss_for_one_hot_labels_is_refused_even_where_the_shapes_would_broadcast(rows):
    batch = {"tokens": 0, "segments": 0, "seeds": 0, "labels": np.zeros(rows, int)}
    with pytest.raises(ScratchnetError, match="one_hot"):
        Classification(optax.softmax_cross_entropy)(logits_as_network(np.ones((rows, 4))), batch)


def test_an_encoder_whose_helper_was_edited_is_compiled_again(monkeypatch):
    def first_loss():
        checker = FactChecker(tiny(**SINGLE, training__epochs=1), encoder=Bag)
        return checker.fit(load_dataset(COURSE)).history[0]["train_loss"]

    before = first_loss()
    monkeypatch.setitem(SETTINGS, "gain", 3.0)
    assert first_loss() != before


def test_every_command_takes_the_parts_and_a_run_never_names_code_to_run(cli, tmp_path):
    run, own = tmp_path / "run", ["--encoder", f"{__file__}:Bag", "--head", "flax.nnx:Linear"]
    own += ["--features", f"{__name__}:lengths"]
    training = ["--optimizer", "optax:lion", "--own.encoder.hidden", 5, "--own.optimizer.b1", 0.8]
    board = ["--tensorboard", tmp_path / "board"]
    cli("train", "--data", COURSE, "--out", run, *QUICK, *ONE_NETWORK, *own, *training, *board)
    stored = load_config(run / "config.toml").own
    assert [stored[key] for key in ("encoder.hidden", "encoder.scale", "optimizer.b1")] == [
        5,
        1,
        0.8,
    ]
    learned = json.loads((run / "vocabulary.json").read_text())
    assert "own:letters" in learned["ranker"]["logistic.features"]

    dev = COURSE / "dev-claims.json"
    for command in (
        ["check", run, "The harbour of Avrel freezes"],
        ["predict", run, dev, "--out", tmp_path / "out.json"],
        ["eval", run],
        ["probe", run],
        ["report", run, "--out", tmp_path / "report.md"],
    ):
        assert "--encoder MODULE:NAME" in cli(*command, status=2).err
        cli(*command, *own)
    assert "the encoder Bag, the head Linear" in (tmp_path / "report.md").read_text()
    assert "--optimizer MODULE:NAME" in cli("reproduce", run, *own, status=2).err
    assert "byte-identical" in cli("reproduce", run, *own, *training[:2]).out

    history = json.loads((run / "history.json").read_text())
    written = scalars(tmp_path / "board", "verdict/epoch/train_loss")
    assert written == pytest.approx([epoch["train_loss"] for epoch in history])


def scalars(folder, tag):
    """A record is its length, a checksum, the event and another checksum."""
    [file], found = folder.iterdir(), []
    data = file.read_bytes()
    while data:
        size = int.from_bytes(data[:8], "little")
        values = Event.FromString(data[12 : 12 + size]).summary.value
        found += [value.simple_value for value in values if value.tag == tag]
        data = data[16 + size :]
    return found


def test_a_part_serves_every_grid_point_of_its_variant(tmp_path):
    plan = TINY | {"split": "dev", "verdict.combine": "probabilities", "ranker.kind": "none"}
    plan |= {"variants": {"bag": {}}, "grid": {"own.encoder.scale": [0.0, 1.0]}}
    data = load_dataset(COURSE)
    summary = run_study(plan, data, tmp_path / "study", parts={"bag": {"encoder": Bag}})
    blind, seeing = ({p.probabilities["SUPPORTS"] for p in s.runs[0]} for s in summary.systems[:2])
    assert (np.ptp(list(blind)) < 1e-6, np.ptp(list(seeing)) > 1e-4) == (True, True)
    assert (tmp_path / "study" / "report.html").is_file()
    with pytest.raises(ScratchnetError, match=r"own\.encoder\.scale"):
        run_study(plan, data, tmp_path / "other")


def test_a_feature_that_knows_the_gold_is_learned():
    corpus = {f"p{n}-{i}": f"topic{n} ice {'x' * (i + 1)}" for n in range(30) for i in range(6)}
    corpus |= {f"filler{n}": f"filler{n}" for n in range(300)}
    claims = [Claim(str(n), f"topic{n}", "ab"[n % 2], (f"p{n}-5",)) for n in range(30)]
    checker = FactChecker(tiny(model__kind="majority", ranker__memory=False), features=lengths)
    checker.fit(Dataset(corpus, {"train": claims[:20]}))
    assert [p.evidence_ids[0] for p in checker.predict(claims[20:])] == [
        c.evidence[0] for c in claims[20:]
    ]


def test_a_whole_ranker_or_another_systems_file_chooses_the_evidence(cli, trained, tmp_path):
    checker, claim = FactChecker.load(trained, ranker=last_first), "The harbour of Avrel freezes"
    ids, rows = checker.searcher.index.ids, checker.searcher.candidates(claim).rows
    assert checker.check(claim).evidence_ids == [ids[row] for row in rows[::-1][:5]]

    data, file, run = load_dataset(COURSE), tmp_path / "theirs.trec", tmp_path / "run"
    claims = [*data.split("train"), *data.split("dev")]
    file.write_text("".join(f"{c.id} Q0 {id} 1 2.5 x\n" for c in claims for id in c.evidence))
    cli("train", "--data", COURSE, "--out", run, *LINEAR, "--ranker", file)
    assert cli("eval", run, "--ranker", file, "--json").json["evidence_f"] == 1
    assert str(file) in json.loads((run / "manifest.json").read_text())["data"]["files"]
    assert "by their ids" in cli("check", run, claim, "--ranker", file, status=2).err
    file.write_text(f"{claims[-1].id} Q0 nowhere 1 2.5 x\n")
    assert "has no passages for" in cli("eval", run, "--ranker", file, status=2).err
    file.write_text("".join(f"{c.id} Q0 nowhere 1 2.5 x\n" for c in claims))
    assert "which the corpus lacks" in cli("eval", run, "--ranker", file, status=2).err


@pytest.mark.filterwarnings("ignore:The ranker gave no passage")
def test_a_study_never_reuses_results_of_a_function_that_it_cannot_see_into(tmp_path):
    plan = {"split": "dev", "model.kind": "majority"}
    study = plan, load_dataset(COURSE), tmp_path / "study"
    run_study(*study, parts={"*": {"ranker": last_first}})
    with pytest.warns(ScratchnetWarning, match="may differ in its ranker"):
        summary = run_study(*study, parts={"*": {"ranker": lambda query, candidates: {}}})
    assert summary.scores["model"]["evidence_f"] == 0


@pytest.mark.parametrize(
    ("changes", "parts", "message"),
    [
        ({"own__encoder__hiden": 2}, {"encoder": Bag}, "Did you mean hidden"),
        ({"own__encoder__scale": "big"}, {"encoder": Bag}, "scale must be a number"),
        ({"own__loss__factor": 2}, {}, "none is given"),
        ({"model__kind": "linear"}, {"head": nnx.Linear}, "has no head"),
        ({"training__focal": 2}, {"loss": scaled_loss}, "Your loss replaces"),
        ({}, {"features": lambda claim: {}}, "can't be called as"),
        ({}, {"features": lambda claim, passages: {"text": passages}}, "list of numbers"),
        ({}, {"loss": "hinge"}, "class or a function"),
        (SINGLE, {"loss": lambda logits, labels: logits.mean()}, "one value for each example"),
        (SINGLE, {"loss": optax.softmax_cross_entropy}, "one-hot labels"),
        (SINGLE, {"head": lambda width, _, rngs: nnx.Linear(width, 9, rngs=rngs)}, "head must"),
        ({}, {"features": lambda claim, passages: {"one": [1]}}, "a number for each passage"),
        ({}, {"ranker": lambda query, candidates: [0.5]}, "scores by passage id"),
    ],
)
def test_a_part_that_does_not_fit_is_named(changes, parts, message):
    with pytest.raises(ScratchnetError, match=message):
        FactChecker(tiny(**changes), **parts).fit(load_dataset(COURSE))


@pytest.mark.parametrize("source", ["nowhere:Thing", "optax:nothing", "optax"])
def test_a_part_that_cannot_be_imported_gets_one_line(cli, trained, source, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert cli("check", trained, "ice", "--ranker", source, status=2).err.count("\n") == 1


def test_two_files_of_one_name_are_two_parts(cli, tmp_path):
    flags = []
    for name, sign in (("a", ""), ("b", "-")):
        (file := tmp_path / name / "parts.py").parent.mkdir()
        file.write_text(f"rank = lambda query, found: {{p.id: {sign}p.score for p in found}}")
        flags += ["--ranker", f"{name}={file}:rank"]
    plan = tmp_path / "plan.toml"
    plan.write_text(
        "split='dev'\nmodel.kind='majority'\nretrieval.top_k=1\n[variants.a]\n[variants.b]"
    )
    cli("study", plan, "--data", COURSE, "--out", tmp_path / "study", *flags)
    scores = summarise(tmp_path / "study").scores
    assert scores["a"]["evidence_f"] > scores["b"]["evidence_f"]


def test_a_changed_or_incomplete_ranker_file_is_noticed(cli, tmp_path):
    claims, file = load_dataset(COURSE).split("train"), tmp_path / "theirs.trec"
    train = ["train", "--data", COURSE, "--out", tmp_path / "run", *LINEAR, "--ranker", file]
    lines = [f"{claim.id} Q0 {claim.evidence[0]} 1 2.5 x\n" for claim in claims]
    file.write_text(lines[0])
    assert "has no passages for" in cli(*train, status=2).err
    file.write_text("".join(lines[1:]))
    assert f"has no passages for {claims[0].id}." in cli(*train).err
    assert "may have changed" not in cli(*train, "--resume").err
    file.write_text("".join(lines))
    assert "may have changed" in cli(*train, "--resume").err


def test_a_ranker_that_a_run_is_given_later_is_on_its_record(trained, tmp_path):
    checker = FactChecker.load(trained, ranker=last_first)
    said = " ".join(statement(checker.run))
    assert ("the ranker last_first" in said, "no pretrained model" in said) == (True, False)
    checker.save(tmp_path / "copy")
    with pytest.raises(ScratchnetError, match="ranker last_first"):
        FactChecker.load(tmp_path / "copy")


def test_a_loss_with_a_weight_for_each_label_is_known_by_what_it_computes():
    def hash_with(weights):
        def loss(logits, labels):
            return scaled_loss(logits * jnp.array(weights), labels)

        return parts_hash(tiny(), OwnParts(encoder=Bag, loss=loss), data)

    data = load_dataset(COURSE)
    ones = [1.0] * len({claim.label for claim in data.split("train")})
    assert hash_with(ones) == hash_with(ones) != hash_with([2.0, *ones[1:]])


def test_a_plan_names_esim_which_is_imported_only_on_request(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("scratchnet.report.figures.draw", lambda summary: [])
    ran = tmp_path / "ran"
    source = (ROOT / "examples" / "esim.py").read_text()
    (tmp_path / "mine.py").write_text(f"{source}\nopen({str(ran)!r}, 'w').close()\n")
    (plan := tmp_path / "plan.toml").write_text(
        'preset = "plain"\nsplit = "dev"\n[variants.esim]\nparts.model = "mine.py:ESIM"'
    )
    study = ["study", plan, "--data", COURSE, "--out", tmp_path / "study", *QUICK]
    assert "--import-parts" in cli(*study, status=2).err
    assert not ran.exists() and not (tmp_path / "study").exists()
    cli(*study, "--import-parts")
    assert "model ESIM" in (tmp_path / "study" / "report.html").read_text()


class Sums(nnx.Module):
    def __init__(self, config, vocabulary_size, classes, *, rngs, gain=1.0):
        self.tokens, self.gain = nnx.Embed(vocabulary_size, classes, rngs=rngs), gain

    def __call__(self, claim, passage, dropout):
        return self.gain * self.tokens(passage.tokens).sum(1, where=passage.mask[..., None])


def test_a_whole_model_is_named_stored_and_pickled(cli, tmp_path):
    run, own = tmp_path / "run", ["--model", f"{__file__}:Sums"]
    flags = [
        "--own.model.gain",
        2,
        "--model.width",
        8,
        "--training.devices",
        1,
        "--training.epochs",
        2,
    ]
    said = cli("train", "plain", "--data", COURSE, "--out", run, *own, *flags).out
    assert "Sums" in said and "transformer" not in said
    assert "--model" in cli("check", run, "The harbour freezes", status=2).err
    checker = FactChecker.load(run, model=Sums)
    assert "Sums" in repr(checker)
    first, other_claim, other_passage = (
        pickle.loads(pickle.dumps(checker)).check(*pair).probabilities
        for pair in (("ice", "The harbour"), ("harbour", "The harbour"), ("ice", "It freezes"))
    )
    assert first == other_claim != other_passage
    found = cli("check", run, "ice", "--passage", "The harbour", "--json", *own).json
    assert found["probabilities"] == first


@pytest.mark.parametrize(
    ("parts", "changes"), [({"encoder": Bag}, {}), ({}, {"training__masked_tokens": 9})]
)
def test_a_whole_model_is_refused_beside_what_it_replaces(parts, changes):
    with pytest.raises(ScratchnetError, match="Your model"):
        FactChecker(tiny(**changes), model=Sums, **parts)
