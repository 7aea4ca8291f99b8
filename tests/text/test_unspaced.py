import sys

import regex
from helpers import index_of

from scratchnet.config.retrieval import RetrievalConfig
from scratchnet.retrieval.searcher import Searcher
from scratchnet.text.tokens import KOREAN, UNSPACED, in_character_pairs


def test_every_character_of_a_script_without_spaces_is_set_apart():
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    scripts = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Hangul}]"
    characters = regex.findall(scripts, everything)
    assert len(characters) > 90_000
    assert [c for c in characters if in_character_pairs(c, UNSPACED + KOREAN) != f" {c} "] == []


def test_a_korean_noun_is_found_whatever_its_particle():
    index = index_of(
        [
            "\ub9c8\uc744\uc5d0 \ub2e4\ub9ac\uac00 \uc788\ub2e4",
            "\ud56d\uad6c\ub294 \uc5bc\uc5c8\ub2e4",
        ],
        "pystemmer",
    )
    for query in ("\ub2e4\ub9ac", "\ub2e4\ub9ac\ub97c"):
        assert Searcher(index, RetrievalConfig()).search(query)[0].id == "p0"
