"""What every settings model shares: strictness, relative paths and readable errors."""

from __future__ import annotations

import reprlib
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails

from conation.errors import ConfigError, suggest


class Settings(BaseModel):
    """Base of the config and of each plugin's settings. Unknown keys are refused."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields and cls.model_config.get("extra") == "forbid":
                raise ValueError(f"unknown key {key!r}. {suggest(str(key), cls.model_fields)}")
        # In YAML a key with nothing after it means "not set".
        return {key: value for key, value in data.items() if value is not None}


def _resolve(path: Path, info: ValidationInfo) -> Path:
    resolved = Path((info.context or {}).get("folder", "."), path.expanduser()).absolute()
    if not resolved.exists():
        raise ValueError(f"{resolved} does not exist. Paths are relative to the config file.")
    return resolved


ExistingPath = Annotated[Path, AfterValidator(_resolve)]
"""A file or folder, named relative to the config file."""

S = TypeVar("S", bound=BaseModel)


def validate(model: type[S], data: Any, folder: Path, prefix: tuple[str, ...] = ()) -> S:
    """Build a settings model, or raise a `ConfigError` that names each bad field and value."""
    try:
        return model.model_validate(data, context={"folder": folder})
    except ValidationError as error:
        raise ConfigError(describe(error, prefix)) from None


def describe(error: ValidationError, prefix: tuple[str, ...] = ()) -> str:
    """One line for each fault that pydantic found."""
    return "\n".join(_describe(fault, prefix) for fault in error.errors()[:10])


def _describe(fault: ErrorDetails, prefix: tuple[str, ...]) -> str:
    field = ".".join(map(str, (*prefix, *fault["loc"]))) or "config"
    if fault["type"] == "value_error":
        return f"{field}: {fault['ctx']['error']}"
    if fault["type"] == "missing":
        return f"{field}: this key is required. Add it."
    advice = "Input should be a mapping of keys to values" if fault["type"] == "model_type" else fault["msg"]
    return f"{field}: got {reprlib.repr(fault['input'])}. {advice}."


def named_by(field: str, model: type[Settings]) -> BeforeValidator:
    """Lets a plain string stand for a model with that one field."""

    def expand(data: Any) -> Any:
        return {field: data} if isinstance(data, str) else data

    return BeforeValidator(expand, json_schema_input_type=model | str)
