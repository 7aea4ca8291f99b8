"""Caches that are keyed by users' texts. A server empties them, so that its memory stays level."""

import functools
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
_CACHES: "weakref.WeakSet[Any]" = weakref.WeakSet()


def remembering(function: Callable[..., T], entries: int) -> Callable[..., T]:
    cached = functools.lru_cache(entries)(function)
    _CACHES.add(cached)
    return cached


def forget_texts() -> None:
    for cache in list(_CACHES):
        cache.cache_clear()
