"""What users stored with any release keeps opening, and predicts as it did.

Never regenerate a fixture: each stands for what a release left with its users.
"""

import csv
import json
import shutil
from dataclasses import replace

import pytest
from flax import nnx
from helpers import ROOT, SAMPLES, contents, forge
from safetensors.numpy import load_file

from scratchnet import (
    Claim,
    Config,
    Dataset,
    FactChecker,
    Passage,
    ScratchnetWarning,
    SearchIndex,
    Worthiness,
    load_config,
    load_dataset,
    run_study,
)
from scratchnet.config.section import flatten
from scratchnet.cores import core_count
from scratchnet.data.corpus import Corpus
from scratchnet.data.files.manifests import write_manifest
from scratchnet.data.records import claims_hash
from scratchnet.retrieval.index import cached_index
from scratchnet.runs import train_run
from scratchnet.store.configs import read_toml
from scratchnet.store.indexes import load_index
from scratchnet.store.migrations import stored_config

FIXTURES = ROOT / "tests" / "fixtures"
OF_0_2_0 = FIXTURES / "format-2" / "0.2.0"
OF_0_3_0 = FIXTURES / "format-3" / "0.3.0"
OF_0_4_0 = FIXTURES / "format-4" / "0.4.0"
EXPECTED = {one: json.loads((one / "expected.json").read_text()) for one in (OF_0_3_0, OF_0_4_0)}
DESIGNS = json.loads((OF_0_2_0 / "expected.json").read_text())


@pytest.mark.filterwarnings("ignore:.*a few stems may differ")
def test_the_default_preset_of_format_1_still_gives_the_same_answers(tmp_path):
    expected = json.loads((FIXTURES / "format-1" / "expected-default.json").read_text())
    run = shutil.copytree(FIXTURES / "format-1" / "default", tmp_path / "run")
    FactChecker.load(run).save(tmp_path / "saved again")
    for checker in (FactChecker.load(run), FactChecker.load(tmp_path / "saved again")):
        for claim, answer in expected["default"].items():
            result = checker.check(claim)
            assert (result.label, result.evidence_ids) == (answer["label"], answer["evidence"])
            assert result.probabilities == pytest.approx(answer["probabilities"], abs=1e-5)
            assert [p.score for p in result.evidence] == pytest.approx(answer["scores"], abs=1e-5)
            assert [p.stance for p in result.evidence] == answer["stances"]


@pytest.mark.filterwarnings("ignore:.*a few stems may differ")
@pytest.mark.parametrize("name", ["transformer", "lstm", "linear"])
def test_runs_of_format_1_still_give_the_same_answers(tmp_path, name):
    fixtures = FIXTURES / "format-1"
    expected = json.loads((fixtures / "expected.json").read_text())[name]
    checker = FactChecker.load(shutil.copytree(fixtures / name, tmp_path / name))
    for claim, answer in expected.items():
        result = checker.check(claim)
        assert (result.label, result.evidence_ids) == (answer["label"], answer["evidence"])
        assert result.probabilities == pytest.approx(answer["probabilities"], abs=1e-5)


def test_indexes_and_studies_of_format_1_still_open(cli, tmp_path):
    fixtures = FIXTURES / "format-1"
    expected = json.loads((fixtures / "expected.json").read_text())
    found = cli("search", fixtures / "index", "harbour of Avrel", "--json").json
    assert [(p["id"], pytest.approx(p["score"])) for p in found] == [
        tuple(p) for p in expected["index"]
    ]
    cli("report", fixtures / "study", "--out", tmp_path / "results.csv")
    row = (tmp_path / "results.csv").read_text().splitlines()[1].split(",")
    assert [row[0], float(row[2]), float(row[5])] == pytest.approx(expected["study"])


@pytest.mark.filterwarnings("ignore:.*a few stems may differ")
@pytest.mark.parametrize("name", ["default", "reader", "second-opinion", "third-opinion"])
def test_runs_of_format_2_still_give_the_same_answers(name):
    """The default has a reader and marks rationales. The given pairs hold every kind of mark."""
    fixtures = FIXTURES / "format-2"
    corpus = fixtures / "corpus.jsonl" if name == "default" else None
    checker = FactChecker.load(fixtures / name, corpus=corpus)
    assert_answers(checker, json.loads((fixtures / "expected.json").read_text())[name])


@pytest.mark.filterwarnings("ignore:.*a few stems may differ", "ignore:No word is in the corpus")
@pytest.mark.parametrize("design", DESIGNS)
def test_each_design_of_release_0_2_0_gives_the_same_answers_and_is_saved_whole(design, tmp_path):
    corpus = FIXTURES / "format-2" / "corpus.jsonl" if design == "rationales" else None
    checker = FactChecker.load(OF_0_2_0 / design, corpus=corpus)
    assert_answers(checker, DESIGNS[design])
    checker.save(tmp_path / "copy")
    now, then = (
        load_file(run / "verdict.safetensors") for run in (tmp_path / "copy", OF_0_2_0 / design)
    )
    assert sorted(x.tobytes() for x in now.values()) == sorted(x.tobytes() for x in then.values())
    assert_answers(FactChecker.load(tmp_path / "copy", corpus=corpus), DESIGNS[design][:2])


@pytest.mark.parametrize("release", [OF_0_2_0, OF_0_3_0, OF_0_4_0], ids=lambda folder: folder.name)
def test_a_stored_study_gives_the_same_table(cli, tmp_path, release):
    study = shutil.copytree(release / "study", tmp_path / "study")
    cli("report", study, "--out", tmp_path / "now.csv")
    now, then = rows_of(tmp_path / "now.csv"), rows_of(release / "study-results.csv")
    for new, old in zip(now, then, strict=True):
        assert new["System"] == old.pop("System")
        assert [float(new[column]) for column in old] == pytest.approx(
            [float(cell) for cell in old.values()]
        )


def test_a_worthiness_run_of_release_0_2_0_gives_the_same_scores(cli, tmp_path):
    run, rows = OF_0_2_0 / "worthiness", SAMPLES / "checkthat.tsv"
    cli("worthiness", "predict", run, rows, "--out", tmp_path / "now.csv")
    now, then = rows_of(tmp_path / "now.csv"), rows_of(OF_0_2_0 / "worthiness-scores.csv")
    assert [float(row["score"]) for row in now] == pytest.approx(
        [float(row["score"]) for row in then], abs=1e-4
    )


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def assert_answers(checker, answers):
    for answer in answers:
        given = (Passage("given", answer["passage"]),) if "passage" in answer else ()
        claim = Claim("c", answer["claim"], passages=given)
        [result] = checker.predict([claim], evidence="given" if given else "retrieved")
        assert result.label == answer["label"]
        scores = [p.score for p in result.evidence]
        assert scores == pytest.approx(answer.get("scores", scores), abs=1e-5)
        assert result.probabilities == pytest.approx(answer["probabilities"], abs=1e-5)
        assert [[p.id, p.stance, list(p.sentences)] for p in result.evidence] == answer["evidence"]


@pytest.mark.filterwarnings("ignore:.*a few stems may differ")
@pytest.mark.parametrize("name", ["settling", "no-labels", "doubting"])
def test_runs_of_format_3_still_give_the_same_answers(name):
    checker = FactChecker.load(FIXTURES / "format-3" / name)
    answers = json.loads((FIXTURES / "format-3" / "expected.json").read_text())[name]
    assert_answers(checker, answers)
    retrieved = [answer for answer in answers if "passage" not in answer]
    for answer in retrieved:
        result = checker.check(answer["claim"])
        settled = None if name == "doubting" else answer["settled"]  # it has no referee
        assert (result.settled, str(result.evidence[0].source)) == (settled, answer["source"])


class Convolution(nnx.Module):
    def __init__(self, config, vocabulary_size, *, rngs, kernel=3):
        self.tokens = nnx.Embed(vocabulary_size, config.width, rngs=rngs)
        self.mix = nnx.Conv(config.width, config.width, kernel_size=kernel, rngs=rngs)

    def __call__(self, tokens, segments, mask, dropout):
        return nnx.relu(self.mix(dropout(self.tokens(tokens) * mask[..., None])))


@pytest.mark.filterwarnings("ignore:.*a few stems may differ")
@pytest.mark.parametrize(
    "run",
    [release / design for release, expected in EXPECTED.items() for design in expected["runs"]],
    ids=lambda run: f"{run.parent.name}-{run.name}",
)
def test_each_design_of_a_later_release_gives_the_same_answers_when_saved_again(run, tmp_path):
    parts = {"encoder": Convolution, "head": nnx.Linear} if run.name == "own-encoder" else {}
    FactChecker.load(run, **parts).save(tmp_path / "copy")
    for folder in (run, tmp_path / "copy"):
        assert_answers(FactChecker.load(folder, **parts), EXPECTED[run.parent]["runs"][run.name])


@pytest.mark.parametrize("release", EXPECTED, ids=lambda folder: folder.name)
def test_an_index_and_a_worthiness_run_of_a_later_release_give_the_same_scores(release):
    [found] = SearchIndex(release / "index").search("mill of Avrel")
    hits = [[p.id, pytest.approx(p.score), str(p.source)] for p in found.evidence]
    assert hits == EXPECTED[release]["index"]
    scores = EXPECTED[release]["worthiness"]
    decisions = Worthiness.load(release / "worthiness").predict(list(scores))
    assert {d.text: d.score for d in decisions} == pytest.approx(scores, abs=1e-4)


def test_an_index_of_format_2_still_opens(cli):
    expected = json.loads((FIXTURES / "format-2" / "expected.json").read_text())["index"]
    found = cli("search", FIXTURES / "format-2" / "index", "harbour of Avrel", "--json").json
    assert [[p["id"], pytest.approx(p["score"])] for p in found] == expected


def test_the_table_of_missing_keys_has_every_key():
    table = flatten(read_toml(ROOT / "scratchnet" / "store" / "missing_keys.toml"))
    assert table.keys() == Config().flat().keys()


def test_a_stored_config_does_not_take_missing_keys_from_todays_defaults(tmp_path):
    path = FIXTURES / "format-1" / "default" / "config.toml"
    stored = load_config(path)
    assert (stored.has_referee, Config().has_referee) == (False, True)
    assert stored == FactChecker.load(path.parent).config
    assert stored == load_config(shutil.copy(path, tmp_path / "copied.toml"))


def test_every_stored_config_is_read_with_all_its_values():
    for path in FIXTURES.rglob("config.toml"):
        if "worthiness" not in str(path):
            written, now = read_toml(path), load_config(path)
            assert now.model.flat().items() >= written["model"].items()
            assert now.referee.flat().items() >= written.get("reader", {}).items()


@pytest.mark.parametrize("run", ["format-1/lstm", "format-2/default", "format-3/settling"])
def test_a_stored_config_still_trains_and_a_stored_run_is_still_started_from(cli, tmp_path, run):
    data = ("--data", SAMPLES / "course", "--training.epochs", 1, "--training.devices", 1)
    cli("train", FIXTURES / run / "config.toml", *data, "--out", tmp_path / "again")
    cli("train", "--start-from", FIXTURES / run, *data, "--out", tmp_path / "next")
    for name in ("again", "next"):
        checker = FactChecker.load(tmp_path / name)
        assert checker.config.model == load_config(FIXTURES / run / "config.toml").model
        assert checker.run.manifest.tokenizer == Config().text.tokenizer


def test_steps_of_masked_stems_become_tokens():
    keys = {"training.self_supervised_steps": 2, "training.masked_tokens": 5}
    config = stored_config(Config(), keys | {"ranker.self_supervised_steps": 1})
    assert (config.training.masked_tokens, config.ranker.masked_tokens) == (4101, 2048)


def test_claims_hash_as_they_did_in_the_release():
    manifest = json.loads((FIXTURES / "format-1" / "default" / "manifest.json").read_text())
    claims = load_dataset(SAMPLES / "course").split("train")
    spelled = [replace(claim, spelling="a field that the release lacked") for claim in claims]
    assert claims_hash(spelled) == manifest["data"]["claims_sha256"]


def test_an_index_of_format_1_gives_the_tokens_that_a_new_one_stores():
    old = load_index(FIXTURES / "format-1" / "index")
    passages = {old.ids[row]: old.texts[row] for row in range(len(old))}
    new = cached_index(Corpus(passages), old.tokenizer)
    assert old.tokens.ids.tolist() == new.tokens.ids.tolist()
    assert old.tokens.offsets.tolist() == new.tokens.offsets.tolist()


@pytest.mark.usefixtures("on_cpu")
def test_reproduce_and_resume_say_that_the_release_differs(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PJRT_NPROC", str(core_count()))
    run, data = (
        shutil.copytree(FIXTURES / "format-1" / "default", tmp_path / "run"),
        SAMPLES / "course",
    )
    assert "trained by release 0.1.0" in cli("reproduce", run, "--data", data, status=1).out
    inside = Dataset(run / "corpus.json", {"train": load_dataset(data).split("train")})
    with pytest.warns(ScratchnetWarning, match="trained by release 0.1.0"):
        train_run(Config(), inside, run, resume=True, overwrite=False)


def test_a_continued_study_says_that_the_release_differs_and_mixes_nothing(cli, tmp_path):
    folder = shutil.copytree(FIXTURES / "format-1" / "study", tmp_path / "study")
    before = contents(folder / "results")
    cli("report", folder, "--out", tmp_path / "before.md")
    assert "results are from release 0.1.0" in (tmp_path / "before.md").read_text()
    sample = load_dataset(SAMPLES / "course")
    data = Dataset(dict(sample.corpus), {name: sample.split(name) for name in ("train", "dev")})
    with pytest.warns(ScratchnetWarning, match="release 0.1.0.*kept but not used"):
        summary = run_study({"split": "dev", "model.kind": "majority"}, data, folder)
    assert not any("0.1.0" in note for note in summary.notes)
    assert contents(folder / "results").items() > before.items()
    shutil.copy(next(folder.glob("results/plan-*.json")), folder / "plan.json")
    cli("report", folder, "--out", tmp_path / "after.md")
    assert (tmp_path / "after.md").read_text() == (tmp_path / "before.md").read_text()


def test_resuming_what_other_code_began_starts_again(cli, tmp_path):
    (partial := tmp_path / "run.partial").mkdir()
    write_manifest(partial, "training", {"fingerprint": {}, "conditions": {"scratchnet": "0.1.0"}})
    train = ("train", "--data", SAMPLES / "course", "--model.kind", "linear", "--resume")
    assert "starts again" in cli(*train, "--out", tmp_path / "run").err
    assert not partial.exists()


def test_a_run_opens_though_its_unchanged_corpus_is_now_read_otherwise(trained, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    forge(run, lambda manifest: manifest["data"].update(passages_sha256="as it was read then"))
    with pytest.warns(ScratchnetWarning, match="reads .* otherwise"):
        assert FactChecker.load(run).check("The harbour of Avrel freezes.").evidence


@pytest.mark.filterwarnings("ignore:.*a few stems may differ")
def test_a_run_of_release_0_3_0_keeps_the_passages_and_ids_of_its_documents(tmp_path):
    folder = FIXTURES / "format-3" / "documents"
    expected = json.loads((folder / "expected.json").read_text())
    with pytest.warns(ScratchnetWarning, match="keeps the passages that release 0.3.0 cut"):
        checker = FactChecker.load(folder / "run", corpus=folder / "documents")
        index = checker.searcher.index
    assert {index.ids[n]: index.texts[n] for n in range(len(index))} == expected["passages"]
    assert dict(Corpus(folder / "documents")) != expected["passages"]
    for claim, ids in expected["evidence"].items():
        assert checker.check(claim).evidence_ids == ids
    [found] = SearchIndex(folder / "index").search("harbour")
    assert {p.id: p.text for p in found.evidence}.items() <= expected["passages"].items()
