import numpy as np
import pytest
from helpers import index_of
from hypothesis import given
from hypothesis import strategies as st

from scratchnet.retrieval.bags import BagMaker
from scratchnet.retrieval.names import name_features, subject_of
from scratchnet.retrieval.vectors import StemVectors

TEXTS = [
    "Wild is a film of 2014",
    "Wild Strawberries is a film",
    "It stars Witherspoon",
    "",
    "The film Wild",
]


def features_of(claim, texts):
    index = index_of(texts)
    maker = BagMaker(index, StemVectors([], np.zeros((0, 2))))
    return name_features(claim, maker.claims([claim]), maker.passages(np.arange(len(texts))), index)


@pytest.mark.parametrize(
    ("claim", "subject"),
    [
        ("Blue Velvet stars Dennis Hopper.", "Blue Velvet"),
        ("Game of Thrones is a series.", "Game of Thrones"),
        ("21 Jump Street was a film.", "21 Jump Street"),
        ("Édith Piaf sang.", "Édith Piaf"),
        ("Paris", "Paris"),
        ("ice melts", ""),
        ("", ""),
    ],
)
def test_the_subject_is_the_name_that_opens_a_claim(claim, subject):
    assert subject_of(claim) == subject


def test_each_kind_of_keyword_is_matched_apart():
    features = features_of("Wild is a 2014 film with Witherspoon", TEXTS)
    assert features["subject_share_held"] == pytest.approx([1, 1, 0, 0, 1])
    assert features["names_share_held"] == pytest.approx([0, 0, 1, 0, 0])
    assert features["numbers_share_held"] == pytest.approx([1, 0, 0, 0, 0])
    assert features["words_share_held"] == pytest.approx([1, 1, 0, 0, 1])
    assert features["lacked_keywords"].tolist() == [1, 2, 3, 4, 2]
    in_one_of_five = np.log(1 + 4.5 / 1.5)
    assert features["numbers_lacked"] == pytest.approx([0, *[in_one_of_five] * 4])


@pytest.mark.parametrize(
    ("word", "kind"),
    [("2.7", "numbers"), ("1,500", "numbers"), ("O'Brien", "names"), ("Pene\u0301lope", "names")],
)
def test_a_word_with_a_mark_inside_keeps_its_kind(word, kind):
    features = features_of(f"Wild has ({word}).", [word, "Wild"])
    assert features[f"{kind}_share_held"] == pytest.approx([1, 0])


def test_a_longer_name_is_told_from_the_subject():
    features = features_of("Wild is a film", TEXTS)
    assert features["opens_with_subject"].tolist() == [True, True, False, False, False]
    assert features["subject_in_first_phrase"] == pytest.approx([1, 1, 0, 0, 1])
    assert np.expm1(features["others_in_first_phrase"]) == pytest.approx([0, 1, 2, 0, 1])


WORDS = st.lists(st.sampled_from(["Wild", "film", "the", "of", "2014", "Paris"]), max_size=6)


@given(WORDS, st.lists(WORDS.map(" ".join), max_size=4))
def test_neither_a_passages_capitals_nor_its_neighbours_show(claim, texts):
    claim, texts = " ".join([*claim, "film"]), ["film", *texts]
    features = features_of(claim, texts)
    shouted = features_of(claim, [text.upper() for text in reversed(texts)])
    for name, values in features.items():
        assert shouted[name][::-1].astype(float) == pytest.approx(values.astype(float), abs=1e-5)
