"""What a system costs to train and to run: the record beside its prediction file."""

from collections.abc import Mapping
from pathlib import Path

from scratchnet.data.files.json_stream import read_json_entries
from scratchnet.data.files.manifests import file_hash, json_bytes
from scratchnet.data.files.outputs import Output
from scratchnet.messages import ScratchnetError, suggest, warn

# Each key's heading and unit in a table.
COSTS = {
    "parameters": ("Parameters (millions)", 1e6),
    "disk_bytes": ("Disk (MB)", 1e6),
    "training_seconds": ("Training (min)", 60),
    "seconds_per_claim": ("Per claim (ms)", 1e-3),
    "peak_memory_bytes": ("Peak memory (GB)", 1e9),
}
_HASH = "predictions_sha256"


def cost_path(predictions: Path) -> Path:
    return predictions.with_suffix(".cost.json")


def cost_output(predictions: Path, *, overwrite: bool) -> Output:
    """A record that scratchnet wrote goes with its predictions; the user's own needs asking."""
    path = cost_path(predictions)
    is_ours = path.is_file() and _HASH.encode() in path.read_bytes()
    output = Output(path, overwrite or is_ours)
    output.check()
    return output


def write_cost(output: Output, predictions: Path, cost: Mapping[str, float]) -> None:
    with output.draft() as draft:
        draft.write_bytes(json_bytes({**cost, _HASH: file_hash(predictions)}))


def read_cost(predictions: Path) -> dict[str, float]:
    """The figures that the record has; none if there is no record of these predictions."""
    if not (path := cost_path(predictions)).is_file():
        return {}
    cost = dict(read_json_entries(path))
    if cost.pop(_HASH, None) not in (None, file_hash(predictions)):
        warn(f"{path} was written for other predictions than {predictions}, so it is left out.")
        return {}
    for key, value in cost.items():
        if key is None:
            raise ScratchnetError(f'{path} must be one object, such as {{"parameters": 1000}}.')
        if key not in COSTS:
            raise ScratchnetError(f"{path}: {key} is not a cost. {suggest(key, COSTS)}")
        if type(value) not in (int, float) or not 0 <= value < 1e300:
            raise ScratchnetError(f"{path}: {key} must be a number, 0 or more, not {value!r:.40}.")
    return {key: cost[key] for key in COSTS if key in cost}
