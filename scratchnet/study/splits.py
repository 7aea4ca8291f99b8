"""Which claims a study trains on and which it scores, and the hashes that pin them down."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from scratchnet.config.data import DataConfig
from scratchnet.config.presets import Config
from scratchnet.data.checks import check_given, training_labels
from scratchnet.data.dataset import Dataset
from scratchnet.data.files.manifests import value_hash
from scratchnet.data.records import claim_fields
from scratchnet.data.seen import Seen, scorable
from scratchnet.data.splits import Split, among, deal, partition
from scratchnet.evaluation.runs import published_training
from scratchnet.messages import ScratchnetError
from scratchnet.retrieval.index import Index
from scratchnet.store.describing import further_hash
from scratchnet.store.run import load_run


def study_splits(
    data: Dataset, name: str, folds: int, config: DataConfig, evidence: str, inherited: Seen
) -> list[Split]:
    """One for each fold of `cv`; or the training claims with the split that `name` names.
    Claims that a run to start from has `inherited` are never scored."""
    train = data.split("train")
    training_labels(train, data.source or "The training claims")
    if (
        name != "cv"
        and (data.evidence, evidence) == ("given", "retrieved")
        and not data.single_table
    ):
        raise ScratchnetError(
            f"The corpus holds only the training table's passages, so those of {name} can't be "
            "retrieved. Use --evidence given, or --split cv."
        )
    if name == "train":
        raise ScratchnetError('A study can\'t score the claims it trains on. Use split = "cv".')
    if name == "cv":
        dealt = among(deal(scorable(train, inherited), folds, config), ~inherited.among(train))
        splits = [partition(train, held_out) for held_out in dealt]
        if len(splits) < folds:
            raise ScratchnetError(f"{folds} folds need {folds} distinct claims. Use fewer folds.")
    else:
        splits = [(train, scorable(data.split(name), inherited, published_training(data)))]
    for number, (rest, scored) in enumerate(splits, 1):
        training_labels(rest, f"Without fold {number}")
        if not scored or not all(claim.label for claim in scored):
            raise ScratchnetError(f"The {name} split has no labels to score with. Choose another.")
        if evidence == "given":
            check_given(scored)
    return splits


def identity_of(name: str, splits: Sequence[Split], index: Index, data: Dataset) -> dict[str, Any]:
    """All that must stay the same for a study's results to belong together."""
    sides = [[list(map(claim_fields, side)) for side in split] for split in splits]
    return {
        "split": name,
        "folds": len(splits),
        "the claims or their split": value_hash(sides),
        "the corpus": index.content_hash,
        "the further data": further_hash(data),
    }


def inherited_claims(configs: Iterable[Config]) -> Seen:
    """All that the runs learned from, which these configs start from."""
    folders = {config.training.start_from for config in configs} - {""}
    return Seen.of([], *(load_run(Path(folder)).seen for folder in folders))
