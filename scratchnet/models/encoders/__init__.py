"""The one encoder interface. A new file here that sets `ENCODER` is a new `model.kind`."""

import importlib
from collections.abc import Callable
from typing import Protocol

from scratchnet.models.layers import Dropout, Ids, Mask, States


class Encoder(Protocol):
    """Token ids, segments and mask in; token states out. Padding is on the right."""

    def __call__(self, tokens: Ids, segments: Ids, mask: Mask, dropout: Dropout) -> States: ...


# Called as `EncoderClass(config, vocabulary_size, rngs=rngs)`.
EncoderClass = Callable[..., Encoder]


def encoder_class(kind: str) -> EncoderClass:
    return importlib.import_module(f"{__name__}.{kind}").ENCODER  # type: ignore[no-any-return]
