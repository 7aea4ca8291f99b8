"""Rows that bring their evidence with them: one table, or a folder with a table for each split."""

import functools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from scratchnet.config.data import DataConfig
from scratchnet.data.claims import LABEL, TEXT, read_claims
from scratchnet.data.dataset import Dataset
from scratchnet.data.evidence import Gold, gold_texts, is_nested
from scratchnet.data.files.cells import as_text
from scratchnet.data.files.folders import SPLITS, check_shards, data_files, split_folders
from scratchnet.data.files.reading import suffix
from scratchnet.data.files.records import Frame, Source
from scratchnet.data.files.tables import has_columns
from scratchnet.data.labels import spellings
from scratchnet.data.records import Claim
from scratchnet.data.splits import split_table
from scratchnet.messages import ScratchnetError, some
from scratchnet.progress import log

_TEXT_FIELDS = ("text", "evidence", "sentence", "snippet", "passage", "content")
_ROUND = re.compile(r"(?<![a-z])(?:r|round|part)[-_]?\d+")
_SHARD = re.compile(r"[-_.]\d+(?:[-_]of[-_]\d+)?(?:[-_][0-9a-f]{16})?$")


class NoEvidenceError(ScratchnetError):
    """Claims that can be used only with a corpus from elsewhere."""


def open_dataset(path: Path, config: DataConfig) -> Dataset | None:
    return _from_folder(path, config) if path.is_dir() else _from_file(path, config)


def nested_evidence(value: Any, label: str, path: Source, place: str) -> Gold | None:
    """Records that each have a text among other fields."""
    texts = []
    for record in value if isinstance(value, list) else [value]:
        fields = (
            {key.lower(): item for key, item in record.items()} if isinstance(record, dict) else {}
        )
        if not (names := [name for name in _TEXT_FIELDS if name in fields]):
            return None
        if is_nested([fields[names[0]]]):  # pointers, as in FEVEROUS
            return None
        texts.append(as_text(fields[names[0]], path, place, "evidence"))
    return gold_texts(texts)


def dataset_of_frames(frames: Frame | Mapping[str, Frame], config: DataConfig) -> Dataset:
    """One table in memory, or one for each split."""
    if isinstance(frames, Frame):
        return _from_file(frames, config)
    splits = {SPLITS.get(name, name): _read([one], config, name) for name, one in frames.items()}
    if "train" not in splits:
        raise ScratchnetError(f"The tables {some(list(frames))} have none called train. Add it.")
    return Dataset(
        _corpus_of(splits["train"], next(iter(frames.values()))), splits, evidence="given"
    )


def _from_file(path: Source, config: DataConfig) -> Dataset:
    claims = read_claims(path, config, fields="all")
    splits = split_table(claims, config)
    data = Dataset(_corpus_of(claims, path), splits, files=[path] if isinstance(path, Path) else [])
    data.single_table = claims
    return data


def _from_folder(folder: Path, config: DataConfig) -> Dataset | None:
    """The corpus is the training table's passages alone, so training opens no other table."""
    files = _files_by_split(folder, config)
    if "train" not in files and len(inner := split_folders(folder)) > 1:
        files |= {
            name: _one_table(inner[name]) for name in ("train", "dev", "test") if name in inner
        }
        files = dict(sorted(files.items(), key=lambda split: split[0] != "train"))
    if list(files) == ["test"] and "-00000-of-00001" in files["test"][0].name:
        return _from_file(files["test"][0], config)  # a hub's name for a set without splits
    if "train" not in files:
        return None
    loaders = {
        name: functools.partial(_read, shards, config, name) for name, shards in files.items()
    }
    train = loaders["train"]()
    corpus = _corpus_of(train, files["train"][0])
    return Dataset(corpus, {**loaders, "train": train}, files=files["train"], evidence="given")


def _files_by_split(folder: Path, config: DataConfig) -> dict[str, list[Path]]:
    """A split's shards, in order. A table that names no split is one, under its name."""
    tables: dict[str, list[Path]] = defaultdict(list)
    stems = {file: _stem(file) for file in _without_twins(data_files(folder))}
    for file, stem in stems.items():
        whole = _SHARD.sub("", stem)
        is_shard = whole and whole not in stems.values()  # test_2019 is no part of a table `test`
        tables[whole if is_shard else stem].append(file)
    by_split: dict[str, list[str]] = defaultdict(list)
    for name, shards in tables.items():
        if len({suffix(file) for file in shards}) > 1:
            raise ScratchnetError(f"{folder} has {some([f.name for f in shards])}. Keep only one.")
        named = [SPLITS[word] for word in re.findall(r"[a-z]+", name) if word in SPLITS]
        if named:
            by_split[named[-1]].append(name)
        elif has_columns(shards[0], {"text": TEXT.named(config.claim_column)}, config.dialect):
            by_split[name].append(name)
    files, has_rounds = {}, _are_rounds(by_split.get("train", []))
    for split, names in by_split.items():
        if len(names) == 1 or (has_rounds and _are_rounds(names)):
            files[split] = [file for name in names for file in tables[name]]
        elif split == "train" and split not in names:
            raise ScratchnetError(
                f"{folder} has the training tables {some(names)}. Keep only one, or to join them, "
                "call them train-1, train-2 and so on."
            )
        else:  # such as validation_matched and validation_mismatched
            files |= {name: tables[name] for name in names}
    in_order = [*(name for name in ("train", "dev", "test") if name in files), *files]
    return {name: _unpacked_first(files[name]) for name in in_order}


def _one_table(files: Sequence[Path]) -> list[Path]:
    """The shards in a split's own folder."""
    shards = _unpacked_first(_without_twins(files))
    if len({(_SHARD.sub("", _stem(file)), suffix(file)) for file in shards}) > 1:
        raise ScratchnetError(
            f"{shards[0].parent} has the tables {some([file.name for file in shards])}. Keep only "
            "one, or to join them, call them part-1, part-2 and so on."
        )
    return shards


def _are_rounds(names: Sequence[str]) -> bool:
    """As ANLI's train_r1 and train_r2 are. train_v1 and train_v2 may hold the same rows."""
    are_numbered = all(_ROUND.search(name) for name in names)
    return len(names) > 1 and are_numbered and len({_ROUND.sub("", name) for name in names}) == 1


def _without_twins(files: Sequence[Path]) -> list[Path]:
    """SNLI and MultiNLI have each table twice, as JSON Lines and as text."""
    as_json = {_stem(file) for file in files if suffix(file) == ".jsonl"}
    return [file for file in files if not (suffix(file) == ".txt" and _stem(file) in as_json)]


def _stem(file: Path) -> str:
    return file.name.lower().removesuffix(file.suffix.lower()).removesuffix(suffix(file))


def _unpacked_first(files: Sequence[Path]) -> list[Path]:
    """A packed file beside its unpacked copy is no further shard."""
    return [file for file in files if file.with_suffix("") not in files]


def _read(shards: Sequence[Source], config: DataConfig, split: str) -> list[Claim]:
    check_shards([shard for shard in shards if isinstance(shard, Path)])
    if len(shards) > 1:
        log.info("The %s split joins %s", split, some([shard.name for shard in shards]))
    claims: dict[str, Claim] = {}
    for number, shard in enumerate(shards, 1):
        for claim in read_claims(shard, config, fields=_fields(shard, config, split)):
            id = f"{claim.id}@{number}" if claim.id in claims else claim.id
            claims[id] = replace(claim, id=id)
    plain = spellings(claim.label for claim in claims.values() if claim.label)
    return [replace(c, label=plain[c.label]) if c.label else c for c in claims.values()]


def _fields(path: Source, config: DataConfig, split: str) -> Literal["all", "any", "evidence"]:
    """Only train and dev must have labels."""
    if split in ("train", "dev"):
        return "all"
    columns = {"text": TEXT.named(config.claim_column), "label": LABEL.named(config.label_column)}
    return (
        "any" if config.label_column or has_columns(path, columns, config.dialect) else "evidence"
    )


def _corpus_of(claims: Sequence[Claim], path: Source) -> dict[str, str]:
    corpus = dict(sorted({passage for claim in claims for passage in claim.passages}))
    if corpus:
        return corpus
    if pointers := [id for claim in claims for id in claim.evidence]:
        raise ScratchnetError(
            f"{path} gives its evidence as pointers, such as {pointers[0]}, and has no corpus. "
            "Give the folder that also holds it: evidence.json, corpus.jsonl or FEVER's wiki-pages."
        )
    raise NoEvidenceError(
        f"{path} has no evidence texts. Name their column with --data.evidence-column, or give "
        "the passages to search with --corpus."
    )
