"""The `scratchnet` command: choose a subcommand, and turn failures into one message."""

import contextlib
import difflib
import functools
import importlib
import inspect
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from scratchnet.cli.display import safe
from scratchnet.config.own import OwnParts
from scratchnet.cores import collect_garbage_rarely
from scratchnet.data.files.reading import note_input, noting_inputs
from scratchnet.messages import (
    ScratchnetError,
    ScratchnetWarning,
    is_out_of_memory,
    noting_warnings,
    suggest,
)
from scratchnet.progress import log

# Only the chosen command's module is imported, so that most commands never load JAX.
COMMANDS = {
    "train": ("training", "Train a retriever and a classifier from random weights"),
    "predict": ("checking", "Write verdicts and evidence for a file of claims"),
    "check": ("checking", "Check one claim, or a document"),
    "serve": ("checking", "Try a run on a page in your browser"),
    "eval": ("scoring", "Score a run, an index or a prediction file"),
    "probe": ("scoring", "Test whether a run's verdict follows the evidence"),
    "compare": ("studying", "Compare prediction files and studies with paired tests"),
    "study": ("studying", "Train variants under several seeds, and compare them"),
    "report": ("studying", "Write a page, tables or a figure about a run, a study or files"),
    "reproduce": ("reproducing", "Train a run or a study again, and say whether it matches"),
    "inspect": ("searching", "Describe a data set and its pitfalls"),
    "bench": ("training", "Measure training speed on this machine"),
    "index": ("searching", "Index a corpus"),
    "search": ("searching", "Search an index"),
    "cache": ("caching", "Show or clear the cache"),
    "worthiness train": ("worthiness", "Learn which texts are worth checking"),
    "worthiness predict": ("worthiness", "Say which texts of a file are worth checking"),
    "worthiness eval": ("worthiness", "Score a check-worthiness run and its members"),
}
_FLAG = re.compile(r"--(\w[\w.-]*)(?:=(.*))?", re.DOTALL)


def main(argv: Sequence[str] | None = None) -> int:
    """Exit with 0, with 2 for a user's mistake, or with 1 for a result that is a failure."""
    collect_garbage_rarely()
    try:
        with _messages(), noting_warnings(), noting_inputs():
            status = _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
        return status
    except ScratchnetError as error:
        message, status = str(error), 2
    except BrokenPipeError:  # as in `scratchnet search ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        message = f"{place}{error.strerror or error}. Check the path, permissions and free space."
        status = 2
    except KeyboardInterrupt:
        message = "interrupted. Finished results are whole; `train --resume` and `study` continue."
        status = 130
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        message = "out of memory. Lower training.batch_size, a max_length or the model's size."
        status = 1
    print(f"error: {safe(message)}", file=sys.stderr)
    return status


def _run(arguments: list[str]) -> int:
    if arguments[:1] == ["worthiness"]:
        arguments = arguments[1:]
        if arguments and not arguments[0].startswith("-"):
            arguments[0] = f"worthiness {arguments[0]}"
    if not arguments or arguments[0] in ("-h", "--help"):
        print(
            "usage: scratchnet COMMAND [--help]\n\nClaim verification without pretrained weights.\n"
        )
        print("\n".join(f"  {name:<19} {about}" for name, (_, about) in COMMANDS.items()))
        return 0
    name, *arguments = arguments
    if name == "--version":
        from importlib.metadata import version

        print(version("scratchnet"))
        return 0
    if name not in COMMANDS:
        raise ScratchnetError(f"{name} is not a command. {suggest(name, COMMANDS)}")
    import tyro

    wants_all_keys = "--help-all" in arguments
    if wants_all_keys:
        arguments = ["--help"]
    given = [m[1].replace("_", "-") for a in arguments if (m := _FLAG.fullmatch(a))]
    lists = {"extra-text", "features", "comparator"} if " " in name else {"seeds"}
    for flag in sorted(lists & set(given)):
        if given.count(flag) > 1:  # the last would win, and the others be lost in silence
            raise ScratchnetError(f"--{flag} is repeated. Give it once: --{flag} FIRST SECOND.")
    module = importlib.import_module(f"scratchnet.cli.{COMMANDS[name][0]}")
    command = getattr(module, name.split()[-1])
    parameters = inspect.signature(command).parameters
    names = [*parameters, *(OwnParts._fields if "parts" in parameters else ())]
    if "encoding" in parameters:  # a command without the other data keys still takes this one
        arguments = [re.sub(r"^--data\.encoding\b", "--encoding", one) for one in arguments]
    changes = {"changes": _take_changes(arguments, names)} if "changes" in parameters else {}

    @functools.wraps(command)
    def call(*args: Any, **kwargs: Any) -> int:
        _note_paths([*args, *(value for key, value in kwargs.items() if key != "out")])
        return command(*args, **kwargs | changes) or 0

    try:
        flags = (tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone)
        return tyro.cli(call, prog=f"scratchnet {name}", args=arguments, config=flags)
    except SystemExit as exit:
        if not exit.code and name.endswith("train"):
            module.print_config_keys(wants_all_keys)
        return int(exit.code or 0)


def _note_paths(arguments: Iterable[Any]) -> None:
    """Readers note the files that they open. This lets an output be refused before any work."""
    for argument in arguments:
        if isinstance(argument, list | tuple):
            _note_paths(argument)
        elif isinstance(argument, Path) and os.path.isfile(argument):  # noqa: PTH113
            note_input(argument)


def _take_changes(arguments: list[str], parameters: Iterable[str]) -> dict[str, str]:
    """Remove each `--key VALUE` that is none of the parameters, for the config to check."""
    changes: dict[str, str] = {}
    at, flags = 0, [name.replace("_", "-") for name in parameters]
    while at < len(arguments) and arguments[at] != "--":
        match = _FLAG.fullmatch(arguments[at])
        if not match or match[1] == "help" or match[1].replace("_", "-") in flags:
            at += 1
            continue
        if "." not in match[1] and (
            close := difflib.get_close_matches(match[1], flags, cutoff=0.8)
        ):
            raise ScratchnetError(f"--{match[1]} is not a flag. Did you mean --{close[0]}?")
        del arguments[at]
        value = match[2]
        if value is None:
            has_value = at < len(arguments) and not arguments[at].startswith("--")
            if not has_value and match[1].endswith(("column", "labels", "separator", "encoding")):
                raise ScratchnetError(f"--{match[1]} needs a value.")
            value = arguments.pop(at) if has_value else "true"
        key = match[1].replace("_", "-") if match[1].endswith("column") else match[1]
        if key == "data.evidence-column" and key in changes:  # each names one more column
            value = f"{changes[key]},{value}"
        changes[key] = value
    return changes


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(safe(record.getMessage()), file=sys.stderr, flush=True)


@contextlib.contextmanager
def _messages() -> Iterator[None]:
    """Show progress, and each warning once, as plain lines on standard error."""
    handler, level, seen = _Stderr(), log.level, set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        devices = sys.modules.get("scratchnet.devices")  # not there unless JAX is
        if devices and devices.discard_damaged_code(str(message)):
            return
        if str(message) not in seen:
            seen.add(str(message))
            print(f"warning: {safe(str(message))}", file=sys.stderr)

    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        with warnings.catch_warnings(action="always", category=ScratchnetWarning):
            warnings.filterwarnings("always", "Error reading persistent compilation cache")
            warnings.showwarning = show
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = True
