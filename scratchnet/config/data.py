"""The keys that say how a data set is read and split."""

from dataclasses import dataclass
from typing import Literal

from scratchnet.config.section import Section, config_key


@dataclass(frozen=True, kw_only=True)
class DataConfig(Section):
    split_seed: int = config_key(0, "Seed of every split: dev, folds and held-out.", 0, 2**31 - 1)
    dev_share: float = config_key(0.2, "Share that becomes dev in a one-file data set.", 0, 0.9)
    train_size: int = config_key(
        0, "Train on a sample of at most this many training claims; 0 takes them all.", 0
    )
    groups: Literal["auto", "passages", "claims"] = config_key(
        "auto", "What keeps a table's rows together; auto is passages in folds and claims for dev."
    )
    id_column: str = config_key("", "Column of claim ids, by name or by number from 1.")
    claim_column: str = config_key("", "Column of claims, likewise.")
    evidence_column: str = config_key("", "Column of evidence texts, likewise.")
    label_column: str = config_key("", "Column of labels, likewise.")
    prediction_column: str = config_key("", "Column of a prediction file's labels, likewise.")
    corpus_id_column: str = config_key("", "Column of the corpus's ids, likewise.")
    corpus_text_column: str = config_key("", "Column of the corpus's texts, likewise.")
    corpus_title_column: str = config_key("", "Column of the corpus's titles, likewise.")
    header: Literal["auto", "yes", "no"] = config_key(
        "auto", "Whether a table has a header row. With `yes`, only named columns are read."
    )
