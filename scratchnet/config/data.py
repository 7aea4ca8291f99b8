"""The keys that say how a data set is read and split."""

import codecs
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from scratchnet.config.section import Section, config_key
from scratchnet.messages import ScratchnetError


class Dialect(NamedTuple):
    """What the user says of a text file. The rest is found from its start."""

    header: str = "auto"  # or `yes` or `no`
    separator: str = ""
    encoding: str = ""


def codec_name(encoding: str) -> str | None:
    """Python's name for a text encoding, if it knows it."""
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        return None
    return codecs.lookup(encoding).name


def _column_key(what: str) -> Any:
    return config_key("", f"Name, or number from 1, of the column that holds {what}.")


@dataclass(frozen=True, kw_only=True)
class DataConfig(Section):
    split_seed: int = config_key(
        0,
        "Seed that decides which claims go to dev, to each fold and to the held-out part.",
        0,
        2**31 - 1,
    )
    dev_share: float = config_key(
        0.2, "Share of the claims that becomes dev when the data set is one table.", 0, 0.9
    )
    train_size: int = config_key(
        0, "Train on a sample of at most this many training claims; 0 takes them all.", 0
    )
    groups: Literal["auto", "passages", "claims"] = config_key(
        "auto",
        "Whether a split keeps together the rows that share a passage, or only those that share a "
        "claim. `auto` is `passages` for a table whose rows hold their evidence.",
    )
    labels: str = config_key(
        "", "New names for the labels in your files, such as `0=SUPPORTS,1=REFUTES`."
    )
    id_column: str = _column_key("the claims' ids")
    claim_column: str = _column_key("the claims")
    evidence_column: str = config_key(
        "", "Name or number of the column that holds the evidence, or of several between commas."
    )
    label_column: str = _column_key("the labels")
    prediction_column: str = _column_key("a prediction file's labels")
    corpus_id_column: str = _column_key("the corpus's ids")
    corpus_text_column: str = _column_key("the corpus's texts")
    corpus_title_column: str = _column_key("the corpus's titles")
    header: Literal["auto", "yes", "no"] = config_key(
        "auto", "Whether a table has a header row. With `yes`, only named columns are read."
    )
    separator: str = config_key(
        "", "The character between a text table's columns, or `tab`; by default it is detected."
    )
    encoding: str = config_key(
        "", "The encoding of your files that are not Unicode, such as `cp1250`."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        separator = self.dialect.separator
        if len(separator) > 1 or separator in ('"', " ", "\n", "\r", "\0"):
            raise ScratchnetError(
                f"separator can't be {separator!r}. Give `tab`, or one character that is neither "
                "a quote nor a space."
            )
        if self.encoding and not codec_name(self.encoding):
            raise ScratchnetError(
                f"encoding can't be {self.encoding!r}. Give one that Python knows, such as cp1250."
            )
        self.new_labels()

    @property
    def dialect(self) -> Dialect:
        is_tab = self.separator.lower() in ("tab", "\\t")
        return Dialect(self.header, "\t" if is_tab else self.separator, self.encoding)

    @property
    def for_other_files(self) -> "DataConfig":
        """The keys that also hold for files with other columns: the labels and the encoding."""
        return DataConfig(labels=self.labels, encoding=self.encoding)

    def new_labels(self) -> list[tuple[str, str]]:
        """Each old name in `labels`, with its new one."""
        pairs = []
        for entry in filter(str.strip, self.labels.split(",")):
            old, _, new = map(str.strip, entry.rpartition("="))
            if not (old and new):
                raise ScratchnetError(
                    f"labels takes OLD=NEW pairs, such as 0=SUPPORTS,1=REFUTES, and not {entry!r}."
                )
            pairs.append((old, new))
        return pairs
