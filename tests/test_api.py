import copy
import csv
import itertools
import math
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import SAMPLES, contents, forge, tiny
from sklearn.metrics import precision_recall_fscore_support

import scratchnet as sn
from scratchnet import FactChecker, ScratchnetError, load_dataset, read_claims
from scratchnet.report.scoreboard import System
from scratchnet.report.summary import Summary

COURSE = SAMPLES / "course"
DEV, CLAIM = COURSE / "dev-claims.json", "The harbour of Avrel freezes"
TRAP = "<img src=x onerror=alert(1)> 50% & $x_1$ #{ é α ≥ 冰"
pytestmark = pytest.mark.filterwarnings("ignore:Never predicted")


@pytest.fixture(scope="module")
def checker(trained):
    return FactChecker.load(trained)


@pytest.fixture(scope="module")
def summary():
    """Three seeds of one system, and a baseline of one run."""
    draw, claims = (
        np.random.default_rng(0),
        [sn.Claim(str(n), f"c{n}", "abc"[n % 3]) for n in range(30)],
    )

    def run():
        return [sn.Prediction(c.id, c.text, str(draw.choice(list("abc")))) for c in claims]

    systems = [System(TRAP, {seed: run() for seed in range(3)}), System("linear", {0: run()})]
    return Summary("Study", claims, systems, [TRAP])


def test_python_writes_and_compares_as_the_commands_do(cli, trained, checker, tmp_path):
    claims = read_claims(DEV)
    predictions = checker.predict(claims)
    sn.write(predictions, ours := tmp_path / "ours.jsonl")
    cli("predict", trained, DEV, "--out", tmp_path / "theirs.jsonl")
    assert ours.read_bytes() == (tmp_path / "theirs.jsonl").read_bytes()
    with pytest.raises(ScratchnetError, match="already exists"):
        sn.write(predictions, ours)

    printed = cli("compare", ours, DEV, "--groundtruth", DEV, "--json").json
    for systems in ({"ours": predictions, "gold": DEV}, [ours, DEV], [checker, DEV]):
        found = sn.compare(systems, claims).comparisons
        assert [c.adjusted_p for c in found] == [c["adjusted_p"] for c in printed["comparisons"]]

    assert sn.probe(checker)["right"] == cli("probe", trained, "--json").json["right"]
    sn.write(sn.summarise(trained), tmp_path / "ours.md")
    cli("report", trained, "--out", tmp_path / "theirs.md")
    assert (report := (tmp_path / "ours.md").read_text()) == (tmp_path / "theirs.md").read_text()
    for part in ("file train-claims.json", "file evidence.json", "stop words", "no pretrained"):
        assert part in report
    assert "dev-claims" not in report


def test_python_searches_as_the_command_does(cli, tmp_path):
    [found] = sn.SearchIndex.build(COURSE, tmp_path / "index").search(CLAIM, 3, k1=1.2)
    printed = cli(
        "search", tmp_path / "index", CLAIM, "--top-k", 3, "--retrieval.k1", 1.2, "--json"
    )
    assert [(p.id, p.score) for p in found.evidence] == [
        (p["id"], p["score"]) for p in printed.json
    ]


def test_python_learns_check_worthiness_as_the_command_does(cli, tmp_path):
    file = SAMPLES / "checkthat.tsv"
    cli("worthiness", "train", file, "--out", tmp_path / "theirs", "--members", "words")
    table = pd.read_csv(file, sep="\t", dtype=str, quoting=csv.QUOTE_NONE)
    sn.Worthiness({"members": "words"}).fit(table).save(tmp_path / "ours")
    ours, theirs = contents(tmp_path / "ours"), contents(tmp_path / "theirs")
    assert ours["weights.safetensors"] == theirs["weights.safetensors"]

    model = sn.Worthiness.load(tmp_path / "ours")
    cli("worthiness", "predict", tmp_path / "theirs", file, "--out", tmp_path / "out.csv")
    written, decisions = pd.read_csv(tmp_path / "out.csv"), model.predict(file)
    assert [d.check_worthy for d in decisions] == written.check_worthy.tolist()
    assert [d.score for d in model.predict(written.text.tolist())] == pytest.approx(written.score)
    assert (
        model.evaluate()["f1"] == cli("worthiness", "eval", tmp_path / "ours", "--json").json["f1"]
    )


@pytest.mark.parametrize(
    ("name", "text", "passages"),
    [
        ("a.json", '{"c1": {"claim_text": "Ice melts"}}', 0),
        ("a.csv", "id,claim,label\nc1,Ice melts,\n", 0),
        ("a.csv", "id,claim,evidence\nc1,Ice melts,It does melt in the sun\n", 1),
    ],
)
def test_an_unlabelled_file_is_read(tmp_path, name, text, passages):
    (tmp_path / name).write_text(text)
    [claim] = read_claims(tmp_path / name)
    assert (claim.id, claim.text, claim.label, len(claim.passages)) == (
        "c1",
        "Ice melts",
        None,
        passages,
    )


def test_means_deviations_and_macro_scores_equal_a_reference(summary, tmp_path):
    sn.write(summary, tmp_path / "t.csv", table="means", precision_recall=True)
    row = pd.read_csv(tmp_path / "t.csv").iloc[0]
    gold, runs = [claim.label for claim in summary.claims], summary.systems[0].runs.values()
    scores = [
        precision_recall_fscore_support(gold, [p.label for p in run], average="macro")[:3]
        for run in runs
    ]
    for name, values in zip(
        ["Macro precision", "Macro recall", "Macro-F1"], np.transpose(scores), strict=True
    ):
        assert [row[name], row[f"{name} deviation"]] == pytest.approx(
            [values.mean(), values.std(ddof=1)]
        )
    sn.write(summary, tmp_path / "t.tex", table="means")
    latex = (tmp_path / "t.tex").read_text()
    assert rf"{row['Macro-F1']:.3f} $\pm$ {row['Macro-F1 deviation']:.3f}" in latex
    assert all(part in latex for part in (r"\toprule", r"\caption{", r"\label{tab:means}"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize("name", ["tables", "paper"])
def test_latex_compiles_alone_and_inside_a_paper(summary, tmp_path, name):
    sn.write(summary, tmp_path / "tables.tex", precision_recall=True)
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{tables}"
    (tmp_path / "paper.tex").write_text(paper + r"\typeout{went on}\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", name]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert ("went on" in done.stdout) == (name == "paper")


def test_results_show_as_tables_in_which_text_stays_text(checker, summary):
    claims = [replace(claim, text=f"{claim.text} {TRAP}") for claim in read_claims(DEV)]
    predictions = checker.predict(claims)
    for shown in (predictions, predictions[0], checker.explain(claims[0].text, [TRAP]), summary):
        assert "&lt;img src=x" in shown._repr_html_()
        assert "<img" not in shown._repr_html_()
    scores = sn.evaluate(predictions, claims)
    assert f">{scores['accuracy']:.3f}<" in scores._repr_html_()


def test_each_plot_shows_the_numbers_of_its_result(checker, summary):
    curve = sn.plot(checker).axes[0].lines[0]
    assert list(curve.get_ydata()) == [epoch["train_loss"] for epoch in checker.history]
    scores = sn.evaluate(checker.predict(read_claims(DEV)), read_claims(DEV))
    counts = [int(text.get_text()) for text in sn.plot(scores).axes[0].texts]
    assert counts == np.ravel(scores["confusion"]).tolist()
    attention = checker.attention(CLAIM)[0]
    np.testing.assert_array_equal(
        sn.plot(attention).axes[1].images[0].get_array(), attention.weights[0, 1]
    )
    assert sn.plot(summary, "confusion")._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(ScratchnetError, match="nothing to show as curves"):
        sn.plot(summary, "curves")


def test_an_explanation_gives_each_passage_its_shapley_value(cli, trained, checker):
    why = checker.explain(CLAIM, checker.check(CLAIM).evidence[:3])
    passages, label = why.prediction.evidence, why.prediction.label

    def chance(chosen):
        return checker.explain(CLAIM, chosen).prediction.probabilities[label]

    for passage, share in zip(passages, why.passages, strict=True):
        others = [other for other in passages if other != passage]
        gains = [
            (chance([*chosen, passage]) - chance(chosen)) / (3 * math.comb(2, size))
            for size in range(3)
            for chosen in itertools.combinations(others, size)
        ]
        assert share == pytest.approx(sum(gains), abs=1e-5)
    alone = checker.predict([CLAIM], evidence="none")[0].probabilities[label]
    assert why.even_share + why.wording == pytest.approx(alone, abs=1e-5)

    many = checker.explain(CLAIM, [f"The harbour has {n} boats" for n in range(7)])
    total = many.even_share + many.wording + sum(many.passages)
    assert total == pytest.approx(max(many.prediction.probabilities.values()), abs=1e-5)
    printed = cli("check", trained, CLAIM, "--explain", "--json").json["explanation"]
    assert printed["passages"] == pytest.approx(checker.explain(CLAIM).passages)
    assert "No passage settles" in cli("check", trained, "Zxqv", "--explain").out


def test_fit_shows_progress_only_to_a_terminal_or_a_notebook(capsys, monkeypatch):
    def shown(**options):
        FactChecker(tiny(model__kind="majority")).fit(load_dataset(COURSE), **options)
        return tuple("Training on 12 claims" in text for text in capsys.readouterr())

    assert shown() == (False, False)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert (shown(), shown(progress=False)) == ((False, True), (False, False))
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    assert shown() == (True, False)


@pytest.mark.parametrize("source", ["loaded", "in memory"])
def test_a_trained_checker_survives_pickle_and_deepcopy(trained, source):
    data = sn.load_dataset(SAMPLES / "course")
    if source == "loaded":
        checker = sn.FactChecker.load(trained)
    else:
        in_memory = sn.Dataset(dict(data.corpus), {"train": data.split("train")})
        checker = sn.FactChecker(tiny()).fit(in_memory)
    expected = checker.predict(data.split("dev"))
    for again in (pickle.loads(pickle.dumps(checker)), copy.deepcopy(checker)):
        assert again.predict(data.split("dev")) == expected


def test_predictions_become_a_data_frame(trained):
    predictions = sn.FactChecker.load(trained).predict(["The harbour freezes", "Avrel has a mill"])
    for row, one in zip(predictions.to_pandas().to_dict("records"), predictions, strict=True):
        assert (row["claim"], row["label"], row["evidence_ids"]) == (
            one.text,
            one.label,
            one.evidence_ids,
        )
        assert {label: row[f"p_{label}"] for label in one.probabilities} == one.probabilities


def test_check_judges_the_given_passages_without_the_corpus(cli, trained, tmp_path):
    run, texts = shutil.copytree(trained, tmp_path / "run"), ["It froze.", "It never freezes."]
    forge(run, lambda manifest: manifest["data"].update(corpus="gone", corpus_sha256="other"))
    check = ["check", run, "The harbour freezes", "--passage", texts[0], "--passage", texts[1]]
    claim = sn.Claim("c", check[2], passages=tuple(sn.Passage(text, text) for text in texts))
    [expected] = sn.FactChecker.load(trained).predict([claim])
    for found in (cli(*check, "--json").json, cli(*check, "--json", "--explain").json):
        assert [passage["text"] for passage in found["evidence"]] == texts
        assert found["probabilities"] == pytest.approx(expected.probabilities)
    assert "It never *freezes*." in cli(*check).out
    assert "empty" in cli(*check, "--passage", " ", status=2).err
