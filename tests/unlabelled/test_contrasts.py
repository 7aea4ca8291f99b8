import json
import random
import re
from collections import Counter, defaultdict

import pytest
from helpers import ROOT, english_corpus, index_of

from scratchnet.text.english import NUMBER_WORDS
from scratchnet.text.stems import Tokenizer
from scratchnet.unlabelled import frames
from scratchnet.unlabelled.contrasts import generate_contrasts
from scratchnet.unlabelled.edits import Editor, is_negator, words_of


@pytest.fixture(scope="module")
def pairs():
    index = index_of(english_corpus().values(), "pystemmer")
    return generate_contrasts([index], 12_000, seed=0)


def test_neither_a_claim_nor_an_edited_passage_alone_tells_support_from_refutation(monkeypatch):
    monkeypatch.setattr("scratchnet.unlabelled.hard_cases.Hardener.__call__", lambda _, trio: trio)
    pairs = generate_contrasts([index_of(english_corpus().values(), "pystemmer")], 12_000, seed=0)
    assert len(pairs) == 12_000
    by_claim, by_passage = defaultdict(Counter), defaultdict(Counter)
    for pair in pairs:
        by_claim[pair.claim][pair.label] += 1
        by_passage[pair.passages][pair.label] += 1
    assert all(
        own["SUPPORTS"] == own["REFUTES"] == own["NOT_ENOUGH_INFO"] for own in by_claim.values()
    )
    assert all(own["SUPPORTS"] == own["REFUTES"] for own in by_passage.values())


def test_contrasts_depend_on_the_seed_and_on_nothing_else(pairs):
    index = index_of(english_corpus().values(), "pystemmer")
    assert (
        generate_contrasts([index], 12_000, seed=0)
        == pairs
        != generate_contrasts([index], 12_000, seed=1)
    )


def test_batches_of_contrasts_differ_from_each_other_and_not_with_the_cores(monkeypatch):
    monkeypatch.setattr("scratchnet.unlabelled.contrasts._EDITS_A_BATCH", 50)
    index = index_of(english_corpus().values(), "pystemmer")

    def generated_on(cores):
        monkeypatch.setenv("PJRT_NPROC", cores)
        return generate_contrasts([index], 1200, seed=0)

    pairs = generated_on("1")
    assert len(pairs) == 1200
    assert len(set(pairs)) > 1150
    assert generated_on("2") == pairs


def test_a_corpus_that_is_tiny_or_not_english_gives_none():
    german = [
        text.replace("the", "die").replace("of", "von").replace("was", "war")
        for text in english_corpus().values()
    ]
    for texts in (
        list(english_corpus(50).values()),
        [re.sub(r"\b(in|a|is|for|at|to|by|and|has|its|with|from)\b", "zu", t) for t in german],
    ):
        assert generate_contrasts([index_of(texts)], 600, seed=0) == []


def edits_of(kind, sentence, times=200):
    words = sentence.split()
    editor = Editor([words, ["to", "chase", "them"]], Tokenizer(), random.Random(0))
    edits = [edit for _ in range(times) if (edit := getattr(editor, kind)(words))]
    assert edits
    return edits


@pytest.mark.parametrize("number", ["62", "1987", "3.5", "two", "1,500"])
def test_a_comparison_holds_for_its_own_passage_and_not_for_the_other(number):
    for edit in edits_of("comparison", f"the mill had in {number} looms"):
        values = [float(NUMBER_WORDS.get(words[-1], words[-1])) for words in edit.passages]
        for own, (*words, limit) in enumerate(edit.claims):
            says_less = bool(
                {
                    "less",
                    "fewer",
                    "under",
                    "below",
                    "most",
                    "no",
                    "shorter",
                    "lower",
                    "smaller",
                    "lighter",
                    "younger",
                    "slower",
                    "before",
                    "earlier",
                }
                & set(words)
            )
            holds = [
                (value < float(NUMBER_WORDS.get(limit, limit))) == says_less for value in values
            ]
            assert holds == [own == 0, own == 1]


@pytest.mark.parametrize(
    "sentence",
    [
        "the mill was open daily",
        "the mill has no looms left",
        "foxes chased hares daily",
        "the mill is not open daily",
    ],
)
def test_exactly_one_wording_of_a_negation_says_no(sentence):
    def says_no(words):
        return any(map(is_negator, [word.lower() for word in words])) or "yet" in words

    for edit in edits_of("negation", sentence):
        assert list(map(says_no, edit.passages)) == list(map(says_no, edit.claims)) == [False, True]


def test_a_quoted_claim_stands_word_for_word_in_the_passage_that_supports_it(pairs):
    quoted = [p.label for p in pairs if p.claim.lower() in p.passages[0].lower()]
    assert quoted.count("SUPPORTS") > max(len(pairs) / 30, 2 * quoted.count("REFUTES"))


def test_hard_cases_keep_each_claims_three_labels_and_never_make_a_denial_support():
    index = index_of(english_corpus().values(), "pystemmer")
    doubted = generate_contrasts([index], 6000, seed=0)
    assert [pair.label for pair in doubted] == ["SUPPORTS", "REFUTES", "NOT_ENOUGH_INFO"] * 2000

    def labels(pattern):
        return {pair.label for pair in doubted if re.search(pattern, pair.passages[0])}

    assert labels(r"^It is (false|untrue|a myth|a hoax) that") == {"REFUTES"}
    assert labels(r"\bwhether\b") == {"NOT_ENOUGH_INFO"}
    assert labels(r"^It is (true|correct|clear) that") - {"REFUTES"} == {"SUPPORTS"}


def test_the_probes_wordings_are_not_taught():
    def is_taught(claim, passage):
        said = " ".join(words_of(passage)).lower().replace(" ".join(words_of(claim)).lower(), "_")
        return any(
            len(frame) == len(said.split())
            and all(
                word in frames._LISTS.get(slot, slot).split()
                for slot, word in zip(frame, said.split(), strict=True)
            )
            for frame in map(str.split, "|".join(frames._FRAMES.values()).split("|"))
        )

    assert is_taught("Owls sleep.", "It is a hoax that owls sleep.")
    rows = map(json.loads, (ROOT / "data" / "unsettling-passages.jsonl").read_text().splitlines())
    assert not [row for row in rows if is_taught(row["claim"], row["passage"])]
