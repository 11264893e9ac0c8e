"""Array types that pydantic stores as JSON, bit for bit."""

from __future__ import annotations

from base64 import b64decode, b64encode
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema
from pydantic_core import core_schema


def _pack(array: NDArray[Any]) -> list[Any]:
    return [array.dtype.str, list(array.shape), b64encode(array.tobytes()).decode()]


def _unpack(packed: list[Any]) -> NDArray[Any]:
    dtype, shape, text = packed
    return np.frombuffer(b64decode(text), dtype).reshape(shape).copy()


_STORED = GetPydanticSchema(
    lambda *_: core_schema.no_info_plain_validator_function(
        _unpack, serialization=core_schema.plain_serializer_function_ser_schema(_pack)
    )
)

Floats = Annotated[NDArray[np.float64], _STORED]
Singles = Annotated[NDArray[np.float32], _STORED]
Flags = Annotated[NDArray[np.bool_], _STORED]
Indices = Annotated[NDArray[np.int64], _STORED]
