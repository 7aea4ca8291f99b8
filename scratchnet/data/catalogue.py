"""The data sets that can be given by name, and their download."""

import logging
import tomllib
from pathlib import Path
from typing import Any

from scratchnet.files.cache import cache_dir, shipped
from scratchnet.files.manifests import file_hash
from scratchnet.messages import ScratchnetError
from scratchnet.progress import log

_RETRIES = 2


def catalogue() -> dict[str, Any]:
    return tomllib.loads(shipped("data/catalogue.toml").read_text("utf-8"))


def download(*, url: str, sha256: str, file: str) -> Path:
    path = cache_dir() / "data" / file
    if path.is_file() and file_hash(path) == sha256:
        return path
    import pooch

    log.info("Downloading %s", url)
    pooch.get_logger().setLevel(logging.WARNING)
    by_hand = f"Download it yourself, check that its SHA-256 is {sha256}, and save it as {path}"
    if path.is_file():
        by_hand += " (the file that is there now has another hash)"
    try:
        registry, urls = {file: f"sha256:{sha256}"}, {file: url}
        store = pooch.Pooch(path.parent, "", registry, urls, retry_if_failed=_RETRIES)
        store.fetch(file, downloader=pooch.HTTPDownloader(timeout=30))
    except OSError as error:
        raise ScratchnetError(
            f"{url} can't be fetched ({type(error).__name__}). {by_hand}."
        ) from None
    except ValueError:
        raise ScratchnetError(f"{url} sent a file with the wrong hash. {by_hand}.") from None
    return path
