"""A run's manifest: what it learned from, on what hardware, at what cost, and how well."""

from typing import Annotated, Any

import msgspec

from scratchnet.data.dataset import EvidenceSource
from scratchnet.data.files.manifests import Count
from scratchnet.store.earlier.rules import Rules
from scratchnet.text.stems import Tokenizer
from scratchnet.verdict.scores import HeldOut, Reserved


class Data(msgspec.Struct, frozen=True, kw_only=True):
    """Where the data is, and hashes of everything that a weight can have been learned from.
    A source is empty where a program gave the data."""

    source: str
    files: dict[str, str] = {}  # each one's SHA-256, by its path
    also: list[str] = []
    unlabelled: list[str] = []
    further_sha256: str | None = None  # of what those two add
    corpus: str | None  # None if it has no file
    named_corpus: str | None = None  # by --corpus
    corpus_sha256: str  # empty after `forget_corpus`
    passages: Count
    passages_sha256: str
    claims_sha256: str
    dev_rows_in_corpus: bool | None = False  # whether their passages taught it; None if unknown
    evidence: EvidenceSource | None = None  # if the data states which its task is


class Ancestor(msgspec.Struct, frozen=True):
    """A run that this one started from, directly or not."""

    run: str
    sha256: str | None  # of its manifest
    data_keys: dict[str, Any]
    data: Data
    own_parts: dict[str, str]


class Cost(msgspec.Struct, frozen=True):
    parameters: Count
    training_seconds: float
    peak_memory_bytes: Count


class Devices(msgspec.Struct, frozen=True):
    """What `reproduce` sets up again, of a network's hardware."""

    cores: Annotated[int, msgspec.Meta(ge=1, lt=2**16)]
    devices: Annotated[int, msgspec.Meta(ge=1, lt=2**20)]


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    labels: list[str]
    learns_labels: bool = True  # false if it learned from a corpus alone
    held_out: HeldOut
    reserved: Reserved | None = None
    ancestors: list[Ancestor] = []  # the nearest first
    seed: int
    seed_batching: int = 1  # how many runs trained as one program
    own_parts: dict[str, str] = {}  # the name of each, which is only ever shown
    own_parts_sha256: str | None = None
    stemmer: str  # with its library's version
    tokenizer: Tokenizer
    rules: Rules | None = None  # only of a run before 0.4.0
    data: Data
    versions: dict[str, str]
    hardware: dict[str, Any]
    cost: Cost

    def __post_init__(self) -> None:
        if len(set(self.labels)) < max(len(self.labels), 2):
            raise ValueError("its labels are not distinct")
        if "scratchnet" not in self.versions:
            raise ValueError("its release is missing")
