"""train and bench."""

from pathlib import Path
from typing import Any

from scratchnet.cli.common import (
    NO_CHANGES,
    NO_FLAGS,
    Changes,
    Parts,
    Repeated,
    measures_to,
    note_synthetic,
    preset_for,
    start_jax,
)
from scratchnet.cli.display import print_json, print_keys, print_table, say
from scratchnet.config.common import COMMON_KEYS
from scratchnet.config.presets import Config
from scratchnet.config.section import describe
from scratchnet.data.dataset import SYNTHETIC
from scratchnet.data.files.manifests import value_hash
from scratchnet.data.loading import load_dataset
from scratchnet.messages import ScratchnetError
from scratchnet.progress import log
from scratchnet.runs import NO_LABELS, assist_run, fingerprint, train_run
from scratchnet.store.configs import load_config
from scratchnet.store.lineage import starting_config
from scratchnet.store.run import load_run, model_name
from scratchnet.verdict.choosing import choose_preset


def train(
    config: str | None = None,
    /,
    *,
    data: str | None = None,
    corpus: Path | None = None,
    start_from: Path | None = None,
    also: Repeated[str] = (),
    unlabelled: Repeated[str] = (),
    out: Path | None = None,
    seed: int | None = None,
    devices: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    distributed: bool = False,
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
    tensorboard: Path | None = None,
    parts: Parts = NO_FLAGS,
    changes: Changes = NO_CHANGES,
) -> None:
    """Train a retriever and a classifier from random weights.

    Args:
        config: A preset or a TOML file. By default, the preset that suits the data.
        data: A folder, one file, or a name that `scratchnet inspect` lists. By default `synthetic`.
        corpus: A folder of documents, or a file of passages, to search. --data then needs only
            claims and labels; without --data, the model learns to read from the corpus alone.
        start_from: A run whose vocabulary, networks and settings to start from.
        also: A further data set, whose training pairs teach the stances too. Repeatable.
        unlabelled: A further corpus, for masked stems and contrasts. Repeatable.
        out: The run's folder. By default runs/ and the data's name.
        seed: Seed of the initial weights, the batches and dropout.
        devices: Devices on each host; simulated if there are no accelerators. By default all.
        resume: Continue a training that was stopped.
        overwrite: Replace a finished run.
        distributed: Join the other processes of a Slurm job or a TPU pod.
        coordinator: HOST:PORT of process 0, to join other hosts by hand.
        processes: With --coordinator: how many processes there are.
        process_id: With --coordinator: this one's number, from 0.
        tensorboard: A folder to write each step's and epoch's measures to, for TensorBoard.
    """
    flags: dict[str, Any] = {"seed": seed, "training.devices": devices}
    flags["training.start_from"] = start_from and str(start_from.resolve())
    changes = {**changes, **{key: value for key, value in flags.items() if value is not None}}
    name = data or str(corpus or SYNTHETIC)
    if start_from and not config:
        chosen = starting_config(start_from, changes)
    else:
        chosen = load_config(config or preset_for(name), changes)
    folder = out or Path("runs", Path(name).resolve().name.split(".")[0] or "run")
    dataset = load_dataset(data, chosen.data, corpus=corpus, also=also, unlabelled=unlabelled)
    note_synthetic(dataset.source)
    if not (config or start_from):
        choice = choose_preset(dataset, changes, has_own_parts=parts != NO_FLAGS)
        log.info("Using the preset %s, because %s", *choice)
        chosen = load_config(choice.preset, changes)
    start_jax(chosen)
    own = parts.for_one_run()

    def train_here() -> None:
        with measures_to(tensorboard) as callback:
            options = {"resume": resume, "overwrite": overwrite}
            train_run(chosen, dataset, folder, own=own, callback=callback, **options)
        _print_run(folder)

    if not (distributed or coordinator):
        if processes is not None or process_id is not None:
            raise ScratchnetError("--processes and --process-id need --coordinator HOST:PORT.")
        train_here()
        return
    from scratchnet.cli import hosts
    from scratchnet.nn.devices import agree, is_writer

    with hosts.joined(
        hosts.Cluster(coordinator=coordinator, processes=processes, process_id=process_id)
    ):
        here = value_hash(fingerprint(chosen, dataset), own.names)
        if agree(here) != here:
            raise ScratchnetError("This process has another config or other data than process 0.")
        if is_writer():
            train_here()
        else:
            assist_run(chosen, dataset, own)


def _print_run(folder: Path) -> None:
    run = load_run(folder)
    config = run.config
    kept = next((epoch for epoch in run.history if epoch.get("chosen")), {"epoch": 1})
    held_out = run.manifest.held_out
    size = run.manifest.cost.parameters
    synthetic = ", on synthetic data" if run.manifest.data.source == SYNTHETIC else ""
    say(f"{folder}: {model_name(config, run.manifest.own_parts)}, {size:,} parameters{synthetic}.")
    if not run.manifest.learns_labels:
        say(
            NO_LABELS,
            f"It was not tested on your documents. `scratchnet probe {folder}` tests it on "
            f"model-written pairs, and `scratchnet eval {folder} --data TABLE` on your claims.",
        )
    if held_out.claims:
        chose = config.model.is_network and not config.is_stacked and run.manifest.learns_labels
        epoch = f"Epoch {kept['epoch']} was kept. " if chose else ""
        say(
            f"{epoch}On {held_out.claims} held-out training claims, with {held_out.evidence} "
            f"evidence: accuracy {held_out.accuracy:.3f}, macro-F1 {held_out.macro_f1:.3f}."
        )


def print_config_keys(everything: bool) -> None:
    keys = describe(Config())
    if everything:
        print_keys(keys)
    else:
        print_keys([row for row in keys if row.key in COMMON_KEYS])
        say("", f"--help-all lists all {len(keys)} keys.")


def bench(
    config: str = "system-b-transformer",
    /,
    *,
    devices: int = 0,
    steps: int = 10,
    json: bool = False,
    changes: Changes = NO_CHANGES,
) -> None:
    """Time a model's full-length training step on this machine. Takes any --section.key VALUE.

    Args:
        config: A preset or a TOML file.
        devices: Devices to use; 0 takes all.
        steps: Steps to take the median of.
        json: Print JSON.
    """
    chosen = load_config(config, {"training.devices": devices, **changes})
    start_jax(chosen)
    from scratchnet.evaluation.speed import measure_training

    result = measure_training(chosen, steps)
    if json:
        print_json(result)
    else:
        print_table(result.items())
