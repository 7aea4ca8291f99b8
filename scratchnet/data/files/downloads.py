"""Fetch a file whose hash is known, and take some members out of an archive."""

import contextlib
import shutil
import tarfile
import time
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING

from scratchnet.data.files.manifests import file_hash
from scratchnet.data.files.writing import locked
from scratchnet.messages import ScratchnetError
from scratchnet.progress import log, track

if TYPE_CHECKING:
    from requests import Response

_TRIES = 3  # in a row without a new byte
_BLOCK = 2**20
_LONGEST_WAIT = 120  # seconds, whatever a server asks for
_LARGEST = 2**31  # bytes, of a file whose size is not known


class _Failure(Exception):
    """A failed request. `wait` is the seconds until a retry, or None if retrying is useless."""

    def __init__(self, cause: str, wait: float | None = None) -> None:
        super().__init__(cause)
        self.wait = wait


def has_hash(path: Path, sha256: str) -> bool:
    return path.is_file() and file_hash(path) == sha256


def download(url: str, path: Path, sha256: str, size: int | None) -> None:
    """Download `url` to `path`, resuming from the `.part` file of any interrupted download."""
    part = path.with_name(f"{path.name}.part")
    by_hand = f"download it yourself, check that its SHA-256 is {sha256}, and save it as {path}"
    if path.is_file():
        by_hand += " (the file that is there now has another hash)"
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path):
        if has_hash(path, sha256):  # another process has fetched it meanwhile
            return
        try:
            _fetch(url, part, sha256, size)
        except _Failure as failure:
            kept = f" The first {_size(part):,} bytes are kept." if _size(part) else ""
            raise ScratchnetError(
                f"{url} can't be fetched: {failure}.{kept} Try again later, or {by_hand}."
            ) from None
        part.replace(path)


def _fetch(url: str, part: Path, sha256: str, size: int | None) -> None:
    """Retry `_fetch_rest` for as long as it makes progress."""
    import requests

    failures, most = 0, _size(part)
    while True:
        try:
            return _fetch_rest(url, part, sha256, size)
        except requests.RequestException as error:
            failure = _Failure(f"the connection failed ({type(error).__name__})", wait=0)
        except _Failure as error:
            failure = error
        failures = 1 if _size(part) > most else failures + 1
        most = max(most, _size(part))
        if failure.wait is None or failures == _TRIES:
            raise failure
        wait = max(failure.wait, failures)
        log.info("Trying again in %.0f s, because %s", wait, failure)
        time.sleep(wait)


def _fetch_rest(url: str, part: Path, sha256: str, size: int | None) -> None:
    """Request the bytes that `part` lacks, and check the hash of the whole."""
    import requests

    have = _size(part)
    headers = {"Range": f"bytes={have}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=30) as response:
        status = response.status_code
        if status == requests.codes.range_not_satisfiable and have >= (size or 1):
            return _check_hash(part, sha256)  # nothing is left
        start = have if status == requests.codes.partial else 0
        _check_headers(response, start, size)
        if start == have:
            _append(response, part, size)
            return _check_hash(part, sha256)
        # The server ignored the range. Keep the old part until the new one proves right or longer.
        again = part.with_name(f".{part.name}")
        again.unlink(missing_ok=True)
        try:
            _append(response, again, size)
            _check_hash(again, sha256)
            again.replace(part)
        finally:
            if _size(again) > have:
                again.replace(part)
            again.unlink(missing_ok=True)


def _check_headers(response: "Response", start: int, size: int | None) -> None:
    """Refuse a response that can't be the file, before anything is written."""
    status, headers = response.status_code, response.headers
    if status not in (200, 206):
        cause = f"the server answers {status} {response.reason or ''}".strip()
        if status < 500 and status not in (408, 429):
            raise _Failure(cause)
        if (wait := _retry_after(response)) > _LONGEST_WAIT:
            raise _Failure(f"{cause}, and asks for a wait of {wait:,.0f} s")
        raise _Failure(cause, wait)
    if "html" in headers.get("Content-Type", "").lower():
        raise _Failure("the server sends a web page in its place, such as a network's login page")
    if not headers.get("Content-Range", f"bytes {start}-").startswith(f"bytes {start}-"):
        raise _Failure("the server sends another part of it than was asked for")
    length = headers.get("Content-Length", "")
    is_plain = length.isdecimal() and headers.get("Content-Encoding", "identity") == "identity"
    if size and is_plain and start + int(length) != size:
        raise _Failure(f"the server's file has {start + int(length):,} bytes, not {size:,}")


def _retry_after(response: "Response") -> float:
    """The seconds that the server asks us to wait. Its header may also be a date."""
    from urllib3 import Retry
    from urllib3.exceptions import InvalidHeader

    with contextlib.suppress(InvalidHeader, ValueError, OverflowError):
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return 0


def _append(response: "Response", path: Path, size: int | None) -> None:
    most = size or _LARGEST
    with path.open("ab") as file:
        before = file.tell()
        blocks = size and (size - before) // _BLOCK + 1
        for block in track(response.iter_content(_BLOCK), "Megabytes", blocks):
            if file.tell() + len(block) > most:
                file.truncate(before)
                raise _Failure(f"the server sends more than the {most:,} bytes that it can have")
            file.write(block)
        if size and before and file.tell() < size:  # without a length, a cut looks like the end
            raise _Failure("the connection ended early", wait=0)


def _check_hash(path: Path, sha256: str) -> None:
    if not has_hash(path, sha256):
        path.unlink()
        raise _Failure("the server sent a file with the wrong hash")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def unpack(archive: Path, take: Mapping[str, str], folder: Path) -> None:
    """Extract the members that match a pattern in `take`, to that pattern's file or subfolder.

    Only the last part of a member's name is used, so none can land outside `folder`.
    """
    for name, member in _members(archive):
        for pattern, target in take.items():
            if PurePosixPath("/", name).match(f"/{pattern}"):
                path = (
                    folder / target / Path(name).name if target.endswith("/") else folder / target
                )
                path.parent.mkdir(exist_ok=True)
                with path.open("wb") as file:
                    shutil.copyfileobj(member, file)


def _members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as files:
            for name in files.namelist():
                with files.open(name) as member:
                    yield name, member
        return
    with tarfile.open(archive) as tar:
        for entry in filter(tarfile.TarInfo.isfile, tar):
            if content := tar.extractfile(entry):
                yield entry.name, content
