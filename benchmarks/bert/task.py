"""What every system is given: the same training rows, the same scored claims, as many trials."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import tyro

from scratchnet import Claim, Config, Dataset, Passage, ScratchnetError, load_config
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import given_passages
from scratchnet.data.files.manifests import value_hash
from scratchnet.data.labels import REFUTES, SUPPORTS
from scratchnet.data.records import are_pairs, claims_hash
from scratchnet.data.seen import Seen, coarse_key, warn_of_repeats
from scratchnet.data.splits import nested_sample
from scratchnet.nn.epochs import usual_epochs
from scratchnet.progress import log
from scratchnet.retrieval.index import cached_index
from scratchnet.unlabelled.contrasts import generate_contrasts
from scratchnet.unlabelled.knowledge import TOO_LITTLE_ENGLISH

Kind = Literal["scratchnet", "linear", "peer"]
PEER_BATCH = 16
_USUAL_PRESETS = {"given": "reader", "retrieved": "default"}
_FEWEST_STEPS = 100
# The trials in their order, as factors of the usual rate and epochs.
_TRIALS = ((1, 1), (2, 1), (1, 2), (0.5, 1), (2, 2), (0.5, 2), (4, 1), (1, 4), (4, 2))


@dataclass(frozen=True)
class Settings:
    data: Annotated[str, tyro.conf.Positional]
    """A data set's name or folder."""
    out: Path = Path("runs/bert")
    """A folder for the predictions and the report. Other sizes and models may share it."""
    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    """The pretrained encoder: a name on the Hugging Face hub, or a folder."""
    preset: str | None = None
    """Ours. By default `reader` for given evidence, and else `default`."""
    evidence: Literal["given", "retrieved"] | None = None
    """By default, whichever the data set's task has."""
    rows: int = 0
    """Train on a stratified sample of so many claims; 0 takes all."""
    contrasts: int = 0
    """Generated pairs that both sides learn, in place of `verdict.contrasts`."""
    unlabelled: tuple[str, ...] = ()
    """Corpora from which our referee learns, as the peer did from its own. Its seconds count."""
    scored: int = 0
    """Score a stratified sample of so many claims of each split; 0 takes all."""
    seeds: tuple[int, ...] = (0, 1, 2)
    trials: int = 4
    """Rates and epochs that each side tries on held-out training claims; 1 takes the usual."""
    rate: float = 5e-5
    """The peer's usual learning rate."""
    epochs: int | None = None
    """The peer's usual epochs. By default two, or as many as make a hundred steps."""
    ranker: Literal["pair", "siamese"] = "pair"
    """The peer's, for retrieved evidence."""
    margin: float = 0.02
    """Of the equivalence test."""
    train: tuple[Kind, ...] = ("scratchnet", "linear", "peer")
    """The systems to train now. With none, only the report is written."""

    def __post_init__(self) -> None:
        if not 1 <= self.trials <= len(_TRIALS):
            raise ScratchnetError(f"--trials must be from 1 to {len(_TRIALS)}, not {self.trials}.")
        if min(self.rows, self.contrasts, self.scored, *self.seeds) < 0:
            raise ScratchnetError("--rows, --contrasts, --scored and --seeds can't be negative.")
        if self.rate <= 0 or (self.epochs is not None and self.epochs < 1):
            raise ScratchnetError("--rate and --epochs must be above 0.")
        if not 0 < self.margin < 1:
            raise ScratchnetError(f"--margin must be between 0 and 1, not {self.margin}.")


class Recipe(NamedTuple):
    rate: float
    epochs: int


@dataclass(frozen=True)
class Task:
    settings: Settings
    config: Config  # ours
    corpus: Corpus
    evidence: str
    training: list[Claim]
    contrasts: list[Claim]
    scored: dict[str, list[Claim]]  # by split
    unlabelled: tuple[Corpus, ...] = ()

    @classmethod
    def of(cls, settings: Settings, data: Dataset) -> "Task":
        evidence = settings.evidence or data.evidence
        # On given pairs, ours learns from the rows alone, unless it is given unlabelled text.
        has_referee = evidence != "given" or settings.unlabelled
        plain = {"verdict.contrasts": 0} | ({} if has_referee else {"referee.contrasts": 0})
        config = load_config(settings.preset or _USUAL_PRESETS[evidence], plain)
        training = sample_of(data.split("train"), settings.rows)
        if settings.contrasts and evidence != "given":
            raise ScratchnetError("--contrasts needs given evidence.")
        contrasts = _contrasts(data, config, settings.contrasts) if settings.contrasts else []
        scored = scored_claims(data, settings.scored)
        seen = Seen.of(training)
        for claims in scored.values():
            warn_of_repeats(claims, seen.among(claims))
        corpus = data.corpus
        if evidence == "given" and are_pairs(training):  # or a referee would read the other rows
            corpus = given_passages(training)
        return cls(settings, config, corpus, evidence, training, contrasts, scored, data.unlabelled)

    def scored_hash(self) -> str:
        """Equal for runs whose predictions can stand in one report."""
        searched = self.corpus.key if self.evidence == "retrieved" else None
        return value_hash({k: claims_hash(v) for k, v in self.scored.items()}, searched)[:16]

    def name(self, kind: Kind) -> str:
        if kind == "peer":
            has_siamese = self.evidence == "retrieved" and self.settings.ranker == "siamese"
            return Path(self.settings.model).name + ("-siamese" if has_siamese else "")
        if kind == "scratchnet":
            preset = Path(self.settings.preset or _USUAL_PRESETS[self.evidence]).stem
            return f"{preset}+text" if self.unlabelled else preset
        return kind

    def text(self) -> dict[str, int | str]:
        """The keys that decide how much of a long input both sides read."""
        keys = ("max_length", "words", "passages", "long_passages")
        return {key: getattr(self.config.verdict, key) for key in keys}

    def recipes(self, kind: Kind) -> list[Recipe]:
        """Those to try. `linear` has neither a rate nor epochs."""
        if kind == "linear":
            return [Recipe(0, 0)]
        if kind == "peer":
            rate = self.settings.rate
            epochs = self.settings.epochs or _enough(self._steps(PEER_BATCH))
        else:
            keys = self.config.training
            steps = self._steps(keys.batch_size)
            rate = keys.learning_rate
            is_warm = self.config.has_referee and self.config.verdict.warm_start != "none"
            epochs = max(keys.epochs or usual_epochs(steps), 1 if is_warm else _enough(steps))
        factors = _TRIALS[: self.settings.trials]
        return [Recipe(rate * of_rate, epochs * of_epochs) for of_rate, of_epochs in factors]

    def _steps(self, batch_size: int) -> int:
        return math.ceil((len(self.training) + len(self.contrasts)) / batch_size)


def sample_of(claims: list[Claim], size: int) -> list[Claim]:
    """The stored peers took hours, and can be compared only on the very claims that this draws."""
    return nested_sample(claims, size, 0, coarse_key)


def _enough(steps_in_epoch: int) -> int:
    """Epochs."""
    return max(math.ceil(_FEWEST_STEPS / steps_in_epoch), 2)


def scored_claims(data: Dataset, most: int) -> dict[str, list[Claim]]:
    """Of every split that has labels, but `train`."""
    splits = {name: data.split(name) for name in data.split_names if name != "train"}
    labelled = {name: claims for name, claims in splits.items() if all(c.label for c in claims)}
    for name in splits.keys() - labelled.keys():
        log.info("The split %s is not scored, because it has claims without a label", name)
    if not labelled:
        raise ScratchnetError(f"{data.source} has no labelled split to score. Add a dev file.")
    return {name: sample_of(claims, most) for name, claims in labelled.items()}


def _contrasts(data: Dataset, config: Config, count: int) -> list[Claim]:
    """Only those that take a side, since the peer has no class for the others."""
    labels = {claim.label for claim in data.split("train")}
    if not {SUPPORTS, REFUTES} <= labels:
        raise ScratchnetError("--contrasts needs the labels SUPPORTS and REFUTES.")
    index = cached_index(data.corpus, config.text.tokenizer)
    pairs = generate_contrasts([index], math.ceil(count * 3 / 2), 0)
    if not pairs:
        raise ScratchnetError(TOO_LITTLE_ENGLISH)
    claims = []
    for number, pair in enumerate(pair for pair in pairs if pair.label in (SUPPORTS, REFUTES)):
        id = f"contrast-{number}"
        passage = Passage(id, " ".join(pair.passages))
        claims.append(Claim(id, pair.claim, pair.label, (id,), passages=(passage,)))
    return claims[:count]
