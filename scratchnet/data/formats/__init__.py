"""One module for each public format. A new file here is found by itself.

A module defines whichever of these functions it needs. Each returns None for what is not in its
format, and `beir.py` and `fever.py` are examples.

    open_dataset(path, config) -> Dataset
        Opens a folder or a file. `Dataset(corpus, {"train": claims}, files=[path])` will do.
    read_passages(path, encoding) -> Iterator[(id, text)]
        Reads a file of a corpus.
    nested_evidence(value, label, path, place) -> Gold
        Reads a claim's evidence field that holds objects or lists.
    predicted_evidence(value, path, place) -> tuple[Evidence, ...]
        The same, for a prediction file.
    official_scores(predictions, claims) -> dict[str, float]
        The benchmark's own measures.

`predict --format NAME` writes what `prediction_record(prediction)` in NAME.py returns.
"""


def json_id(id: str) -> int | str:
    """The official scorers compare ids as the numbers that their files hold."""
    return int(id) if id.isdecimal() and str(int(id)) == id else id
