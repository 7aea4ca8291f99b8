import sys

import regex

from scratchnet.text.tokens import in_character_pairs


def test_every_character_of_a_script_without_spaces_is_set_apart():
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    scripts = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
    characters = regex.findall(scripts, everything)
    assert len(characters) > 90_000
    assert [c for c in characters if in_character_pairs(c) != f" {c} "] == []
