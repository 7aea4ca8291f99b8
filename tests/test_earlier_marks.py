"""The marks of changed roles, which stored networks of earlier releases still read."""

import pytest

from scratchnet.store.earlier.marks import DISPLACED, REVERSED, RoleMarker
from scratchnet.text.stems import Tokenizer


def marked_roles(claim, passage):
    return set(RoleMarker(Tokenizer(stemmer="none")).other_roles(claim, [passage]))


@pytest.mark.parametrize(
    ("passage", "same", "reversed_"),
    [
        ("Foxes chased hares.", "Foxes hunted hares.", "Hares hunted foxes."),
        ("Foxes chased hares.", "Hares were chased by foxes.", "Foxes were chased by hares."),
        ("Hares were chased by foxes.", "Foxes chased hares.", "Hares chased foxes."),
        (
            "Foxes are faster than hares.",
            "Foxes are faster than hares.",
            "Hares are faster than foxes.",
        ),
    ],
)
def test_reversed_roles_are_marked_in_either_voice(passage, same, reversed_):
    assert marked_roles(same, passage) == set()
    assert marked_roles(reversed_, passage) == {("foxes", REVERSED), ("hares", REVERSED)}


def test_a_name_is_displaced_by_the_one_that_has_its_place():
    passage = "The mill was designed by Avrel and built by Hesk."
    assert marked_roles("The mill was designed by Avrel.", passage) == set()
    assert marked_roles("The mill was designed by Hesk.", passage) == {
        ("hesk", DISPLACED),
        ("avrel", DISPLACED),
    }


@pytest.mark.parametrize(
    ("claim", "passage"),
    [
        ("The mill was built by Hesk.", "The mill was built by Avrel and Hesk."),
        ("Hesk built the mill.", "She built the mill near Avrel."),
        ("Hares met foxes.", "Foxes and hares met."),
    ],
)
def test_lists_and_pronouns_change_no_role(claim, passage):
    assert marked_roles(claim, passage) == set()


def test_roles_are_sought_only_in_the_start_of_a_very_long_text():
    marker, filler = RoleMarker(Tokenizer()), "The sheep graze. " * 20_000
    claim, passage = "Avrel invaded Hesk. ", "Hesk invaded Avrel. "
    assert set(marker.other_roles(claim + filler, [passage + filler])) >= {("avrel", REVERSED)}
    assert not set(marker.other_roles(claim, [filler + passage]))
