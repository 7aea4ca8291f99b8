"""Results that would be wrong without a word."""

import json
import shutil

import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy
from flax import nnx
from helpers import LINEAR, QUICK, ROOT, SAMPLES, edit_json, finish, forge, start, tiny
from threadpoolctl import threadpool_info

from scratchnet import Claim, Dataset, FactChecker, Passage, Prediction, ScratchnetError, evaluate
from scratchnet.retrieval import memory

DATA = SAMPLES / "course"


class LearnedPositions(nnx.Module):
    """Like any `nnx.Embed`, it gives NaN past the end of its table."""

    def __init__(self, config, vocabulary_size, *, rngs):
        self.tokens = nnx.Embed(vocabulary_size, config.width, rngs=rngs)
        self.positions = nnx.Embed(70, config.width, rngs=rngs)

    def __call__(self, tokens, segments, mask, dropout):
        x = self.tokens(tokens) + self.positions(jnp.arange(tokens.shape[1]))
        return x + x.mean(axis=1, keepdims=True)


def long_data():
    corpus = {"p": " ".join(f"ice{n % 9}" for n in range(200)), "q": "ice1"}
    claims = [Claim(str(n), f"ice1 {n}", "ab"[n % 2]) for n in range(20)]
    return Dataset(corpus, {"train": claims})


def test_no_input_is_padded_past_the_stated_length():
    checker = FactChecker(tiny(verdict__max_length=70), encoder=LearnedPositions).fit(long_data())
    assert sum(checker.check("ice1").probabilities.values()) == pytest.approx(1)
    assert np.isfinite(checker.held_out["loss"])


def test_a_network_that_gives_nan_gives_no_verdict():
    config = tiny(verdict__max_length=128, verdict__combine="probabilities")
    data = Dataset({"q": "ice1"}, {"train": long_data().split("train")})
    checker = FactChecker(config, encoder=LearnedPositions).fit(data)
    with pytest.raises(ScratchnetError, match="NaN or infinite"):
        checker.predict(
            [Claim("c", "ice1", passages=(Passage("p", "ice " * 99),))], evidence="given"
        )


def test_stored_weights_that_are_nan_are_refused(cli, trained, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    weights = safetensors.numpy.load_file(run / "verdict.safetensors")
    safetensors.numpy.save_file(
        weights | {"temperature": np.array([np.nan])}, run / "verdict.safetensors"
    )
    forge(run)
    assert "NaN or infinite" in cli("check", run, "harbour", status=2).err


def test_a_stored_run_whose_held_out_scores_are_nan_opens_without_them(cli, tmp_path):
    run = shutil.copytree(ROOT / "tests" / "fixtures" / "format-1" / "linear", tmp_path / "run")
    forge(run, lambda manifest: manifest["held_out"].update(loss=float("nan")))
    result = cli("check", run, "harbour", "--json")
    assert (result.json["held_out"]["claims"], "came from NaN" in result.err) == (0, True)


def test_scores_that_are_not_finite_are_not_scored(cli, tmp_path):
    (run := tmp_path / "run.trec").write_text("9 Q0 1 1 nan mine\n")
    assert (
        "not finite" in cli("eval", "--predictions", run, "--data", SAMPLES / "beir", status=2).err
    )
    with pytest.raises(ScratchnetError, match="NaN or infinite"):
        evaluate([Prediction("1", "x", "a", (), {"a": np.nan})], [Claim("1", "x", "a")])


def test_gold_ids_never_stand_in_for_given_evidence(cli, trained, tmp_path):
    predict = "predict", trained, DATA / "dev-claims.json", "--out", tmp_path / "out.json"
    for command in (("eval", trained), predict):
        assert "Leave out --evidence given" in cli(*command, "--evidence", "given", status=2).err
    assert not (tmp_path / "out.json").exists()


def test_eval_and_inspect_show_what_was_in_training(cli, course, tmp_path):
    def claim(text, gold):
        return {"claim_text": text, "claim_label": "REFUTES", "evidences": [gold]}

    edit_json(course / "evidence.json", lambda corpus: corpus.update(a="Zebras graze", b="Quiet"))
    dev = {
        "twin": claim("Rainfall in Avrel has not risen.", "evidence-2"),
        "found": claim("Zebras graze", "a"),
        "missed": claim("Zebras sleep", "b"),
    }
    (course / "dev-claims.json").write_text(json.dumps(dev))
    cli("train", "--data", course, "--out", tmp_path / "run", "--ranker.kind", "none", *LINEAR)
    scored = cli("eval", tmp_path / "run", "--json").json["overlap"]
    for found in (scored, cli("inspect", course, "--json").json["overlap"]["dev"]):
        assert (found["near_twins"], found["known_gold"]["claims"]) == (1, 1)
        assert (found["new_gold"]["claims"], found["new_gold"]["first_stage_top_1"]) == (2, 0.5)
    assert scored["new_gold"]["top_1"] == 0.5
    for command in (("eval", tmp_path / "run"), ("inspect", course)):
        assert "near duplicate in training: 1." in cli(*command).out


def test_what_changes_the_rounding_is_recorded_and_keys_the_compiled_code(tmp_path):
    flags = "--xla_cpu_ftz=true"
    train = "train", "plain", "--data", DATA, *QUICK, "--overwrite", "--out", tmp_path / "run"
    cache = {"SCRATCHNET_CACHE": str(tmp_path / "cache"), "PJRT_NPROC": ""}
    finish(start(*train, **cache, NPROC="3", XLA_FLAGS=flags))
    hardware = json.loads((tmp_path / "run" / "manifest.json").read_text())["hardware"]
    assert (hardware["cores"], hardware["environment"]["XLA_FLAGS"].split()[0]) == (3, flags)
    assert any(
        blas["architecture"] in hardware["blas"]
        for blas in threadpool_info()
        if "architecture" in blas
    )
    finish(start("check", tmp_path / "run", "harbour", **cache, NPROC="1", XLA_FLAGS=flags))
    assert len(list(tmp_path.glob("cache/compiled/*"))) == 2


def test_stem_vectors_of_another_blas_kernel_are_not_used(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("SCRATCHNET_CACHE", str(tmp_path))
    train = "train", "--data", DATA, *LINEAR, "--overwrite", "--out", tmp_path / "run"
    cli(*train)
    assert "Learning stem vectors" not in cli(*train).err
    other = [{"user_api": "blas", "internal_api": "openblas", "architecture": "Other"}]
    monkeypatch.setattr("threadpoolctl.threadpool_info", lambda: other)
    assert "Learning stem vectors" in cli(*train).err


def test_a_floating_point_flag_over_a_finite_product_is_no_warning(cli, tmp_path, monkeypatch):
    """Some BLAS kernels raise one. This raises it in their place."""
    matches = memory.matches

    def flagging(claim, passages):
        np.array([[np.inf]]) @ np.array([0.0])
        return matches(claim, passages)

    monkeypatch.setattr(memory, "matches", flagging)
    assert "matmul" not in cli("train", "--data", DATA, "--out", tmp_path / "run", *LINEAR).err
