"""Model-written wordings that affirm a sentence, deny it, or only report or ask it.

In a frame, `_` is the sentence and a word in capitals is drawn from the list of that name.
The probe's wordings are kept out of these lists, so that it measures what carries over.
"""

import random
from typing import Literal

from scratchnet.unlabelled.edits import AUXILIARIES, Words, is_content

Attitude = Literal["affirms", "denies", "mentions"]

_FRAMES: dict[Attitude, str] = {
    "affirms": """
        it is TRUE that _ | it is a FACT that _ | it has been SHOWN that _ | STUDIES SHOWN that _
        | STUDIES have SHOWN that _ | the IDEA that _ is TRUE | the IDEA that _ has been SHOWN
        | _ is a FACT | that _ is TRUE | _ as STUDIES SHOWN | _ and that is TRUE | in fact _
        | there is strong evidence that _ | there is no doubt that _ | according to STUDIES _
        | indeed _ | PEOPLE rightly SAY that _ | it is no myth that _ | it turned out that _
    """,
    "denies": """
        it is FALSE that _ | it is a MYTH that _ | it is not TRUE that _ | _ is a MYTH | _ is FALSE
        | it is FALSE to SAY that _ | it is a common MYTH that _ | that _ is a MYTH
        | that _ is FALSE
        | the IDEA that _ is FALSE | the IDEA that _ is a MYTH | the IDEA that _ is not TRUE
        | the IDEA that _ has been REFUTED | IDEA that _ were REFUTED | STUDIES DENIED that _
        | STUDIES have REFUTED the IDEA that _ | the FALSE IDEA that _ | the MYTH that _ persists
        | PEOPLE FALSELY SAY that _ | it is FALSELY SAID that _ | it is not the case that _
        | PEOPLE SAY that _ but that is FALSE | it is SAID that _ but this is a MYTH | MYTH _
        | _ is nothing but a MYTH | _ and that is FALSE | there is no truth in the IDEA that _
        | there is no evidence that _ | contrary to the IDEA that _ | _ has been REFUTED
        | the IDEA that _ has no basis in fact | it is simply FALSE that _ | _ is not TRUE
        | it was never TRUE that _ | nobody should SAY that _ | do not believe the IDEA that _
        | STUDIES have ruled out that _ | no STUDIES SHOWN that _
        | STUDIES do not support the IDEA that _
        | it is far from TRUE that _ | that _ is pure MYTH | the IDEA that _ was REFUTED by STUDIES
        | it has never been SHOWN that _ | the IDEA that _ turned out to be FALSE
    """,
    "mentions": """
        PEOPLE SAY that _ | PEOPLE SAY _ | PEOPLE have SAID that _ | it is SAID that _
        | it has been SAID that _ | _ PEOPLE SAY | _ or so PEOPLE SAY | according to a rumor _
        | according to PEOPLE _ | there is a IDEA that _ | the IDEA that _ is UNCLEAR
        | the IDEA that _ is widespread | PEOPLE ASK whether _ | PEOPLE ASK if _
        | it is UNCLEAR whether _ | it is UNCLEAR if _ | whether _ is UNCLEAR | is it TRUE that _
        | STUDIES will ASK whether _ | the question is whether _ | nobody knows whether _
        | could it be that _ | what if _ | suppose that _ | allegedly _ | supposedly _ | perhaps _
        | it remains to be seen whether _ | do you think that _ | a PEOPLE SAY that _
        | the PEOPLE SAID that _ | one PEOPLE SAY _ | PEOPLE SAID that _
    """,
}
_LISTS = {
    "TRUE": "true correct certain clear accurate right known established evident obvious proven",
    "FACT": "fact certainty truth reality finding",
    "SHOWN": """shown confirmed proved demonstrated established found verified concluded revealed
        documented observed determined noted indicated""",
    "FALSE": """false untrue wrong incorrect mistaken inaccurate erroneous baseless unfounded bogus
        misleading groundless absurd impossible fake fictitious nonsense invalid flawed""",
    "FALSELY": "falsely wrongly mistakenly incorrectly erroneously",
    "MYTH": """myth misconception lie hoax fallacy falsehood fiction mistake error fabrication
        legend misunderstanding illusion fantasy superstition fraud""",
    "REFUTED": """refuted disproved disproven debunked rejected denied discredited dismissed
        contradicted retracted falsified rebutted""",
    "DENIED": "deny denied refuted disproved",
    "IDEA": "idea claim claims notion belief theory story rumor rumour assertion view statement",
    "STUDIES": """studies research scientists researchers measurements records data experts tests
        investigators officials historians""",
    "PEOPLE": "some many critics people bloggers others he she they opponents activists skeptics",
    "SAY": "say claim believe think allege argue insist assert suspect speculate suggest said",
    "SAID": "said claimed believed thought alleged rumored rumoured argued suggested speculated",
    "ASK": "ask asked wonder wondered debate question examine investigate test discuss",
    "UNCLEAR": "unclear unknown uncertain debated disputed unconfirmed unverified untested",
}


class Framer:
    def __init__(self, draw: random.Random) -> None:
        self.draw = draw
        self._frames = {
            attitude: [frame.split() for frame in frames.split("|")]
            for attitude, frames in _FRAMES.items()
        }

    def __call__(self, attitude: Attitude, sentence: Words) -> Words:
        if not is_content(sentence[0]):
            sentence = [sentence[0].lower(), *sentence[1:]]
        if attitude == "mentions" and self.draw.random() < 0.25:
            return self._question(sentence)
        frame = self.draw.choice(self._frames[attitude])
        framed = []
        for slot in frame:
            if slot == "_":
                framed += sentence
            else:
                framed.append(self.draw.choice(_LISTS.get(slot, slot).split()))
        return framed

    def _question(self, sentence: Words) -> Words:
        """A network sees no question mark, but it sees the verb in front."""
        for place, word in enumerate(sentence[1:7], 1):
            if word in AUXILIARIES:
                return [word, *sentence[:place], *sentence[place + 1 :]]
        return [self.draw.choice(("does", "do", "did", "can")), *sentence]
