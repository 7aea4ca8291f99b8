"""A run holds no code, so a user's own parts are checked against what it recorded of them."""

from dataclasses import replace
from pathlib import Path

from msgspec import structs

from scratchnet.config.own import FOR_TRAINING, OwnKeys, OwnParts, is_file
from scratchnet.messages import ScratchnetError, warn
from scratchnet.store.run import Run


def check_own_parts(run: Run, own: OwnParts, folder: Path, *, to_train: bool = False) -> None:
    """A run needs the parts that it was trained with. Any run can take another ranker."""
    recorded = run.manifest.own_parts
    for name in own._fields:
        was, now = recorded.get(name), own.names.get(name)
        if name in FOR_TRAINING and not to_train:
            continue
        if was and not now:
            raise ScratchnetError(
                f"{folder} was trained with the {name} {was}, and a run holds no code. Pass "
                f"--{name} MODULE:NAME, or in Python: FactChecker.load(folder, {name}=yours)."
            )
        if now and not was and (name != "ranker" or to_train):
            raise ScratchnetError(f"{folder} was trained with our own {name}. Leave yours out.")
        if was and now != was and not is_file(own.given[name]):
            warn(f"{folder} was trained with the {name} {was}, and is now given {now}.")


def bound_for(run: Run, own: OwnParts) -> OwnParts:
    """The parts that prediction needs, with the hyper-parameters that the run stored."""
    own = own._replace(**dict.fromkeys(FOR_TRAINING))
    functions = {name for name, part in own.given.items() if callable(part)}
    keys = {key: value for key, value in run.config.own.items() if key.split(".")[0] in functions}
    return own.bound(own.with_defaults(OwnKeys(keys)))


def with_ranker(run: Run, own: OwnParts) -> Run:
    """The run's record, with any other ranker that it is now given: for a report, or a copy."""
    recorded = run.manifest.own_parts
    if not own.ranker or own.names["ranker"] == recorded.get("ranker"):
        return run
    keys = OwnKeys({k: v for k, v in run.config.own.items() if not k.startswith("ranker.")})
    manifest = structs.replace(run.manifest, own_parts=recorded | {"ranker": own.names["ranker"]})
    if manifest.reserved and manifest.reserved.evidence == "retrieved":
        manifest = structs.replace(manifest, reserved=None)  # it was measured with other passages
    return replace(run, config=replace(run.config, own=keys), manifest=manifest)
