"""Read a Parquet file's rows as plain records, within the limit on unpacked size."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scratchnet.data.files.reading import check_unpacked_size
from scratchnet.data.files.records import PANDAS_INDEX, plain_record
from scratchnet.messages import ScratchnetError

_BATCH = 128  # rows
_VALUE_BYTES = 8  # what a number, a null or a pointer to a text takes in memory


def parquet_records(path: Path) -> Iterator[dict[str, Any]]:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise ScratchnetError(
            f"{path} is a Parquet file. To read it: pip install pyarrow"
        ) from None
    try:
        _check_size(path, path.stat().st_mtime_ns, path.stat().st_size)
        # Arrow can't open a name that is not UTF-8 by itself.
        with path.open("rb") as stream, parquet.ParquetFile(stream) as file:
            class_names = _class_names(file.schema_arrow)
            index_name, index = _range_index(file.schema_arrow, file.metadata.num_rows)
            for number, record in enumerate(_records(file, path)):
                if index:
                    record.setdefault(index_name, index[number])
                yield plain_record(record, class_names)
    except (ArrowException, OSError, UnicodeError, json.JSONDecodeError) as error:
        raise ScratchnetError(f"{path} is cut off or damaged ({error}). Copy it again.") from None


def _records(file: Any, path: Path) -> Iterator[dict[str, Any]]:
    size = 0
    for batch in file.iter_batches(_BATCH):
        size += batch.nbytes  # `_check_size` can't see how far delta-encoded texts expand
        check_unpacked_size(path, size)
        yield from batch.to_pylist()


def _class_names(schema: Any) -> dict[str, Any]:
    """Each column's class names, which Hugging Face stores in the metadata."""
    about = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = about.get("info", {}).get("features", {})
    return {key: value.get("names") for key, value in features.items() if isinstance(value, dict)}


def _range_index(schema: Any, rows: int) -> tuple[str, range]:
    """The name and values of pandas' `RangeIndex`, which is metadata and not a column."""
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index.get("kind") == "range":
            values = range(index["start"], index["stop"], index["step"])
            only_counts = values == range(rows) and not index["name"]
            if len(values) == rows and not only_counts:
                return str(index["name"] or PANDAS_INDEX), values
    return "", range(0)


@functools.lru_cache(8)
def _check_size(path: Path, changed: int, length: int) -> None:
    """Refuse a file that would unpack past the limit. `changed` and `length` key the cache.

    A repeated text is stored once, so its uses are counted before any of them is copied.
    """
    from pyarrow import parquet

    with path.open("rb") as stream:
        metadata = parquet.read_metadata(stream)
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    check_unpacked_size(path, sum(group.total_byte_size for group in groups))
    size = 0
    for number, group in enumerate(groups):
        for column in map(group.column, range(group.num_columns)):
            size += _VALUE_BYTES * column.num_values
            check_unpacked_size(path, size)
            if column.physical_type == "BYTE_ARRAY" and column.has_dictionary_page:
                names = [column.path_in_schema]
                with (
                    path.open("rb") as stream,
                    parquet.ParquetFile(stream, metadata=metadata, read_dictionary=names) as file,
                ):
                    [values] = file.read_row_group(number, names).columns
                size += sum(map(_size_of_uses, values.chunks))
    check_unpacked_size(path, size)


def _size_of_uses(array: Any) -> int:
    """The bytes of a dictionary's texts, each as often as it is used, in lists and records too."""
    from pyarrow import compute, types

    if types.is_dictionary(array.type):
        lengths = compute.binary_length(array.dictionary).take(array.indices)
        return int(compute.sum(lengths).as_py() or 0)
    if types.is_struct(array.type):
        return sum(map(_size_of_uses, array.flatten()))
    return _size_of_uses(array.values) if types.is_nested(array.type) else int(array.nbytes)
