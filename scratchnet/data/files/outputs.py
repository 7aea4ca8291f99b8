"""Where a user's result goes, and what it may replace."""

import contextlib
import fnmatch
import os
from dataclasses import dataclass
from pathlib import Path

from scratchnet.data.files.manifests import MANIFEST, kind_of, peek
from scratchnet.data.files.reading import noted_inputs
from scratchnet.data.files.writing import atomic, recover, write_text
from scratchnet.messages import ScratchnetError, some

_HARMLESS = (MANIFEST, ".DS_Store", ".*.lock", ".*.draft")


@dataclass(frozen=True)
class Output:
    """A file to write or, with `kind`, a result's folder.

    Call `check` before long work, to fail early. Writing checks again.
    """

    path: Path
    overwrite: bool = False
    kind: str | None = None
    unlisted: tuple[str, ...] = ()  # the result's files that its manifest does not list

    def check(self) -> None:
        """Refuse to replace an input, the user's own files or, without `overwrite`, a result."""
        path = self.path
        recover(path)
        parent = next((folder for folder in path.resolve().parents if folder.exists()), path)
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise ScratchnetError(f"{path} can't be written: {parent} is not a writable folder.")
        if not path.exists() or (self.kind and path.is_dir() and not any(path.iterdir())):
            return
        if self.kind is None and not path.is_file():
            raise ScratchnetError(f"{path} is a folder or a device. Give a file name.")
        if self.kind and kind_of(path) != self.kind:
            raise ScratchnetError(
                f"{path} exists and is not a scratchnet {self.kind}. Choose a new folder."
            )
        self._check_holds_no_input()
        if not self.overwrite:
            raise ScratchnetError(f"{path} already exists. Pass --overwrite to replace it.")
        if self.kind:
            self._check_holds_no_other_files()

    def draft(self) -> contextlib.AbstractContextManager[Path]:
        return atomic(self.path, self.check)

    def write_text(self, text: str) -> None:
        write_text(self.path, text, self.check)

    def _check_holds_no_input(self) -> None:
        for source in noted_inputs():
            if source.exists() and source.samefile(self.path):
                raise ScratchnetError(f"{self.path} is the input itself. Choose another --out.")
            if source.is_relative_to(self.path.resolve()):
                raise ScratchnetError(
                    f"{self.path} holds the input {source.name}. Choose another --out."
                )

    def _check_holds_no_other_files(self) -> None:
        listed = peek(self.path).get("files")
        expected = [*_HARMLESS, *self.unlisted, *(listed if isinstance(listed, dict) else ())]
        names = sorted(file.name for file in self.path.iterdir())
        if others := [
            name for name in names if not any(fnmatch.fnmatch(name, p) for p in expected)
        ]:
            raise ScratchnetError(
                f"Replacing {self.path} would delete {some(others)}. "
                "Move that out, or use a new folder."
            )
