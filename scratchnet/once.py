"""Work that several fits have in common, such as an index or a ranker, is done once."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Once:
    """Keeps each stage in `shared`, under all that it depends on.

    Args:
        scope: What every stage depends on.
    """

    def __init__(self, shared: dict[Any, Any] | None, *scope: Hashable) -> None:
        self._shared = {} if shared is None else shared
        self._scope = scope

    def __call__(self, make: Callable[[], T], name: str, *depends_on: Any) -> T:
        key = (name, self._scope, *depends_on)
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]  # type: ignore[no-any-return]
