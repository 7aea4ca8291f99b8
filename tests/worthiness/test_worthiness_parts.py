import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import optimize, sparse
from sklearn import metrics

from scratchnet import ScratchnetError, ScratchnetWarning
from scratchnet.data.sentences import document_sentences
from scratchnet.evaluation.metrics import Curve
from scratchnet.linear import fit_svm, unit
from scratchnet.text.tweets import tweet_words
from scratchnet.worthiness import pictures
from scratchnet.worthiness.ensemble import side_by_side
from scratchnet.worthiness.items import Names, read_features, read_items
from scratchnet.worthiness.report import Scorer, score_systems
from scratchnet.worthiness.vision import patches


def test_the_svm_on_joined_features_equals_one_on_the_explicit_mean_kernel():
    rng, c = np.random.default_rng(0), 2.0
    members = [unit(rng.normal(size=(80, width))) for width in (3, 10, 200)]
    labels = (members[0][:, 0] + members[1][:, 0] + rng.normal(0, 0.3, 80) > 0.3)[:60]
    rows = side_by_side([sparse.csr_matrix(vectors) for vectors in members])
    actual = rows @ fit_svm(rows[:60], labels, c=c, weighting="inverse")

    # The dual: the a >= 0 that minimises a'Qa / 2 - sum(a), solved from the kernel matrix alone.
    kernel, y = np.mean([v @ v.T for v in members], axis=0) + 1, np.where(labels, 1, -1)
    costs = c * 60 / (2 * np.bincount(labels))[labels.astype(int)]
    root = np.linalg.cholesky(np.outer(y, y) * kernel[:60, :60] + np.diag(1 / (2 * costs)))
    dual, _ = optimize.nnls(root.T, np.linalg.solve(root, np.ones(60)))
    assert actual == pytest.approx(kernel[:, :60] @ (dual * y), abs=1e-3)


@given(st.lists(st.tuples(st.integers(-3, 3), st.booleans(), st.integers(1, 3)), max_size=20))
def test_measures_equal_scikit_learns_with_ties_and_counts(rows):
    scores, gold, counts = map(np.array, zip((0.0, True, 1), (0.0, False, 1), *rows, strict=True))
    curve, weights = Curve.of(scores, gold, counts.astype(float)), {"sample_weight": counts}
    assert curve.average_precision == pytest.approx(
        metrics.average_precision_score(gold, scores, **weights)
    )
    assert curve.roc_auc == pytest.approx(metrics.roc_auc_score(gold, scores, **weights))
    for threshold in (0, curve.best_threshold()):
        expected = metrics.f1_score(gold, scores > threshold, **weights)
        assert curve.f1[curve.point(threshold)] == pytest.approx(expected)
    assert expected == pytest.approx(curve.f1.max())


def test_intervals_count_equal_texts_once_and_tests_are_paired():
    rng = np.random.default_rng(0)
    gold, keys = rng.random(200) < 0.4, [str(n) for n in range(200)]
    scores = gold - 0.5 + rng.normal(0, 0.5, 200)
    systems = {"ensemble": scores, "twin": scores, "noise": rng.normal(size=200)}

    def scored(times):
        repeated = {name: Scorer(np.tile(own, times)) for name, own in systems.items()}
        return score_systems(repeated, np.tile(gold, times), keys * times, "default")

    once, thrice = scored(1), scored(3)
    low, high = once["systems"]["ensemble"]["intervals"]["roc_auc"]
    assert low < once["roc_auc"] < high
    # Hanley and McNeil's standard error is near 0.02 here.
    assert 0.05 < high - low < 0.11
    assert thrice["systems"]["ensemble"]["intervals"]["roc_auc"] == pytest.approx((low, high))
    differs = {(c["second"], c["adjusted_p"] < 0.05) for c in once["comparisons"]}
    assert differs == {("twin", False), ("noise", True)}


@pytest.mark.parametrize(("rows", "differing", "least_p"), [(8, 8, 1), (200, 4, 2 / 2**4)])
def test_a_few_rows_prove_nothing(rows, differing, least_p):
    gold = np.arange(rows) % 2 == 0
    right = np.where(gold, 1.0, -1.0)
    worse = np.where(np.arange(rows) < differing, -right, right)
    systems = {"ensemble": Scorer(right), "worse": Scorer(worse)}
    result = score_systems(systems, gold, [str(n) for n in range(rows)], "default")
    assert result["comparisons"][0]["adjusted_p"] == least_p
    assert (result["systems"]["ensemble"]["intervals"]["roc_auc"] == (0, 1)) == (rows == 8)


def test_tweet_preprocessing():
    tweet = "RT @who_1: A cure!! 😷😷 👍🏽 see HTTPS://t.co/x?a=1 or me@home.org 🇫🇷"
    assert (
        " ".join(tweet_words(tweet)) == "rt <user> cure!! <emoji> see <url> or me@home.org <emoji>"
    )


def test_a_patch_is_a_square_of_the_picture():
    pixels = np.random.default_rng(0).integers(256, size=(2, 48, 48, 3), dtype=np.uint8)
    assert patches(pixels)[1, 5] == pytest.approx(pixels[1, 16:32, 32:].ravel() / 127.5 - 1)


TWEETS = [
    {"tweet_id": 1234567890123456789, "tweet_text": 'Up "5%"', "class_label": "Yes"},
    {"tweet_id": "8", "tweet_text": "Hi", "class_label": "No", "image_path": "a\\8.jpg"},
]


@pytest.mark.parametrize(
    ("name", "text", "names"),
    [
        ("a.tsv", 'Sentence_id\tText\tclass_label\n{}\tUp "5%"\tYes\n8\tHi\tno\n', Names()),
        ("a.csv", 'Sentence_id,Text,Sentiment,Verdict\n{},"Up ""5%""",0,1.0\n8,Hi,1,-1\n', Names()),
        ("a.jsonl", "\n".join(map(json.dumps, TWEETS)), Names()),
        (
            "a.csv",
            'n;said;kind\n{};Up "5%";Fact\n8;Hi;joke\n',
            Names("n", "said", "kind", "", "fact"),
        ),
    ],
)
def test_every_format_gives_the_same_rows(tmp_path, name, text, names):
    (tmp_path / name).write_text(text.replace("{}", "1234567890123456789"))
    items = read_items(tmp_path / name, names, labelled=True)
    assert (items.ids, items.texts) == (["1234567890123456789", "8"], ['Up "5%"', "Hi"])
    assert items.labels.tolist() == [True, False]
    assert items.images == [None, tmp_path / "a" / "8.jpg" if name == "a.jsonl" else None]


@pytest.mark.parametrize(
    ("rows", "positive", "message"),
    [
        ("a,Yes\nb,Maybe", "", "line 3: the label has 'Maybe'.*--positive"),
        ("a,Yes\nb,", "Yes", "line 3: the label is empty"),
        ("a,Yes\n,No", "", "line 3: the text is empty"),
        ("a,Yes\nb,No", "Ja", "no row is check-worthy, by the labels Yes, No"),
        ("a,1\nb,1", "", "every row is check-worthy"),
        ("", "", "holds no rows"),
    ],
)
def test_bad_rows_are_named(tmp_path, rows, positive, message):
    (tmp_path / "a.csv").write_text(f"text,label\n{rows}\n")
    with pytest.raises(ScratchnetError, match=message):
        read_items(tmp_path / "a.csv", Names(positive=positive), labelled=True)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((3, 2)), r"shape \(2, width\)"),
        (np.array([[0, 1], [np.nan, 0]]), "row 1, from 0, has NaN"),
        (np.array([[{}], [{}]]), "not a .npy file of numbers"),
    ],
)
def test_bad_features_are_refused(tmp_path, array, message):
    np.save(tmp_path / "f.npy", array)
    with pytest.raises(ScratchnetError, match=message):
        read_features(tmp_path / "f.npy", 2)


def test_pictures_of_any_mode_are_read_and_others_are_named_or_counted(tmp_path):
    Image.new("RGB", (40, 9), (200, 10, 10)).save(tmp_path / "red.jpg")
    Image.new("RGBA", (5, 5), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    Image.fromarray(np.full((5, 5), 100 << 8, np.uint16)).save(tmp_path / "deep.png")
    Image.new("1", (8000, 8000)).save(tmp_path / "huge.png")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "red.jpg").read_bytes()[:300])
    names = ["red.jpg", "clear.png", "deep.png", "huge.png", "cut.jpg", "lost.png"]
    with pytest.warns(ScratchnetWarning) as caught:
        pixels, shown = pictures.read_pictures([*(tmp_path / n for n in names), None], 16)
    assert shown.tolist() == [True] * 3 + [False] * 4
    assert pixels[:3, 8, 8] == pytest.approx(np.array([[200, 10, 10], [255] * 3, [100] * 3]), abs=3)
    huge, cut, missing = (str(warning.message) for warning in caught)
    assert "huge.png" in huge and "8000 x 8000" in huge and "cut.jpg" in cut
    assert missing.startswith("2 of 7 rows") and "lost.png" in missing


def test_a_document_is_split_at_sentence_ends_and_not_at_line_ends():
    text = (
        "Town news\nMR. O'NEIL: Dr. Vane said the U.S. paid $1.5 million to the town of\n"
        'Avrel. "Is that all?" He left.\nHOST:\nThanks\n\n* * *\n'
        f"- We are No. 1 in the U.S. We say so.\n\nhttps://example.org/{'a' * 200}"
    )
    assert document_sentences(text)[:-1] == [
        "Town news",
        "Dr. Vane said the U.S. paid $1.5 million to the town of Avrel.",
        '"Is that all?"',
        "He left.",
        "Thanks",
        "We are No. 1 in the U.S.",
        "We say so.",
    ]


@pytest.mark.parametrize(
    ("kind", "white"), [("float32", 1), ("float32", 255), ("int32", 2**31 - 1), ("int32", 65535)]
)
def test_32_bit_pictures_keep_their_grey_levels(tmp_path, kind, white):
    levels = np.repeat([0.2, 0.6], 128).reshape(16, 16)
    Image.fromarray((levels * white).astype(kind)).save(tmp_path / "a.tiff")
    pixels, _ = pictures.read_pictures([tmp_path / "a.tiff"], 16)
    assert pixels[0, ..., 0] == pytest.approx(255 * levels, abs=1)
