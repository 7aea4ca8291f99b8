"""Settings for reading and splitting data."""

from dataclasses import dataclass

from scratchnet.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class DataConfig(Settings):
    split_seed: int = setting(0, "Seed of every split: dev, folds and held-out.", 0, 2**31 - 1)
    dev_share: float = setting(0.2, "Share that becomes dev in a one-file data set.", 0, 0.9)
    id_column: str = setting("", "Column of claim ids, if its name is unusual.")
    claim_column: str = setting("", "Column of claims, if its name is unusual.")
    evidence_column: str = setting("", "Column of evidence texts, if its name is unusual.")
    label_column: str = setting("", "Column of labels, if its name is unusual.")
