import json

import pytest
from helpers import LINEAR

from scratchnet import (
    FactChecker,
    ScratchnetError,
    ScratchnetWarning,
    evaluate,
    load_dataset,
    read_claims,
)
from scratchnet.data.corpus import Corpus
from scratchnet.data.predictions import read_predictions


def save(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def fever_claim(id, label, *sets, text="A claim"):
    evidence = [[[1, 2, page, line] for page, line in own] for own in sets or [[(None, None)]]]
    return {"id": id, "claim": text, "label": label, "evidence": evidence}


def test_fevers_score_needs_one_whole_set_among_the_first_five(tmp_path):
    filler = [["X", n] for n in range(5)]
    claims = [
        fever_claim(1, "SUPPORTS", [("A", 0), ("B", 1)], [("C", 2)]),
        fever_claim(2, "REFUTES", [("A", 0), ("B", 1)]),
        fever_claim(3, "SUPPORTS", [("A", 0)]),
        fever_claim(4, "NOT ENOUGH INFO"),
    ]
    found = [[["C", 2]], [["A", 0], ["X", 0]], [*filler, ["A", 0]], filler]
    predictions = [
        {"id": claim["id"], "predicted_label": claim["label"], "predicted_evidence": own}
        for claim, own in zip(claims, found, strict=True)
    ]
    scores = evaluate(
        read_predictions(save(tmp_path / "p.jsonl", predictions)),
        read_claims(save(tmp_path / "dev.jsonl", claims)),
    )
    measures = [scores[f"fever_{name}"] for name in ("score", "precision", "recall", "f1")]
    assert measures == pytest.approx([2 / 4, (1 + 0.5 + 0) / 3, 1 / 3, 0.4])


def test_fever_is_trained_on_and_predicted_in_its_own_format(cli, tmp_path):
    pages = [
        {
            "id": f"Caf\u00e9{n}_-LRB-town-RRB-",
            "text": "",
            "lines": "0\tIt has a mill .\tlink\n1\t",
        }
        for n in range(20)
    ]
    save(tmp_path / "wiki-pages" / "wiki-001.jsonl", [{"id": "", "text": "", "lines": ""}, *pages])
    claims = [
        fever_claim(
            n,
            ("SUPPORTS", "REFUTES")[n % 2],
            [(f"Cafe\u0301{n}_-LRB-town-RRB-", 0)],
            text=f"Cafe{n} mills",
        )
        for n in range(20)
    ]
    save(tmp_path / "train.jsonl", claims[:16])
    dev = save(tmp_path / "paper_dev.jsonl", claims[16:])
    texts = [text for _, text in load_dataset(tmp_path).corpus]
    assert texts == [f"Caf\u00e9{n} (town)\nIt has a mill ." for n in range(20)]
    cli("train", "--data", tmp_path, *LINEAR, "--out", run := tmp_path / "run")
    cli("predict", run, dev, "--format", "fever", "--out", out := tmp_path / "p.jsonl")
    first = json.loads(out.read_text().splitlines()[0])
    assert (first["id"], first["predicted_evidence"][0]) == (16, claims[16]["evidence"][0][0][2:])
    assert (
        cli("eval", "--predictions", out, "--groundtruth", dev, "--json").json["fever_recall"] == 1
    )
    with pytest.raises(ScratchnetError, match="pointers"):
        load_dataset(dev)


@pytest.mark.filterwarnings("ignore:Never predicted")
def test_scifacts_scores_count_a_sentence_only_with_its_whole_set(tmp_path):
    gold = {
        "1": [{"label": "SUPPORT", "sentences": [0, 1]}, {"label": "SUPPORT", "sentences": [5]}],
        "2": [{"label": "SUPPORT", "sentences": [3]}],
    }
    predicted = {
        "1": {"label": "SUPPORT", "sentences": [0, 2, 3, 5]},
        "2": {"label": "CONTRADICT", "sentences": [3]},
        "9": {"label": "SUPPORT", "sentences": [0]},
    }
    scores = evaluate(
        read_predictions(save(tmp_path / "p.jsonl", [{"id": 7, "evidence": predicted}])),
        read_claims(save(tmp_path / "dev.jsonl", [{"id": 7, "claim": "A", "evidence": gold}])),
    )
    names = ("abstract_label_only", "abstract_rationalized", "sentence_selection", "sentence_label")
    assert [scores[f"{name}_f1"] for name in names] == pytest.approx([2 / 5, 0, 4 / 10, 2 / 10])


@pytest.mark.filterwarnings("ignore:Never predicted")
@pytest.mark.parametrize(("sentences", "score"), [([3, 2, 1, 0, 9], 1), ([9, 0, 1, 2, 3], 0)])
def test_scifact_counts_as_many_sentences_as_the_smallest_gold_set_has(tmp_path, sentences, score):
    gold = {"1": [{"label": "SUPPORT", "sentences": [0, 1, 2, 3]}]}
    predicted = {"1": {"label": "SUPPORT", "sentences": sentences}}
    scores = evaluate(
        read_predictions(save(tmp_path / "p.jsonl", [{"id": 7, "evidence": predicted}])),
        read_claims(save(tmp_path / "dev.jsonl", [{"id": 7, "claim": "A", "evidence": gold}])),
    )
    assert scores["abstract_rationalized_f1"] == score


def test_rationales_and_their_sides_are_learned_and_stored(cli, tmp_path):
    corpus, claims = [], []
    for n in range(60):
        sentences = [f"Cells of kind{n} were studied.", "More work is needed.", "Mice were used."]
        sentences.insert(n % 4, f"Drug{n} {('raises', 'lowers')[n % 3 == 0]} protein{n} levels.")
        corpus.append({"doc_id": n, "title": "A study", "abstract": sentences})
        gold = [{"label": ("SUPPORT", "CONTRADICT")[n % 3 == 0], "sentences": [n % 4]}]
        claims.append(
            {"id": n, "claim": f"Drug{n} raises protein{n} levels", "evidence": {n: gold}}
        )
    save(tmp_path / "corpus.jsonl", corpus)
    save(tmp_path / "claims_train.jsonl", claims[:48])
    dev = save(tmp_path / "claims_dev.jsonl", claims[48:])
    cli("train", "--data", tmp_path, *LINEAR, "--out", run := tmp_path / "run")
    cli("predict", run, dev, "--format", "scifact", "--out", out := tmp_path / "p.jsonl")
    scores = cli("eval", "--predictions", out, "--groundtruth", dev, "--json").json
    assert scores["sentence_label_precision"] == 1 and scores["sentence_label_recall"] > 0.8
    assert cli("eval", run, "--json").json["sentence_label_f1"] == scores["sentence_label_f1"]
    assert FactChecker.load(run).check("Drug3 raises protein3 levels").evidence[0].sentences == (3,)


def test_averitecs_answers_are_passages_and_its_justification_is_not_read(tmp_path):
    answers = [{"answer": "No", "boolean_explanation": "It shut."}, {"answer": "In May."}]
    claim = {
        "claim": "The mill is open",
        "label": "Conflicting Evidence/Cherrypicking",
        "justification": "Sources conflict",
        "questions": [{"question": "Is it open?", "answers": answers}],
    }
    (path := tmp_path / "dev.json").write_text(json.dumps([claim]))
    [read] = read_claims(path)
    assert read.label == "DISPUTED"
    assert [p.text for p in read.passages] == ["Is it open? No It shut.", "Is it open? In May."]


def test_trec_files_are_known_by_their_content(cli, tmp_path):
    (qrels := tmp_path / "a.txt").write_text("1 0 d1 1\n1 0 d2 0\n2 0 d3 1\n")
    (run := tmp_path / "b.txt").write_text("1 Q0 d2 1 2 x\n1 Q0 d1 2 1 x\n2 Q0 d3 1 5 x\n")
    assert cli("eval", "--predictions", run, "--groundtruth", qrels, "--json").json["mrr"] == 0.75


@pytest.mark.parametrize("name", ["collection.tsv", "collection.txt"])
def test_ms_marcos_files_need_no_header(tmp_path, name):
    (path := tmp_path / name).write_text('40\ttext\n41\t"Mills, they say, grind\n')
    with pytest.warns(ScratchnetWarning, match="read as text"):
        assert dict(Corpus(path)) == {"40": "text", "41": '"Mills, they say, grind'}
