"""The base class of all settings, and the constrained types of their fields."""

import re
import typing
from typing import Annotated

import pydantic
from pydantic import Field

NonNegativeInt = Annotated[int, Field(ge=0)]
PositiveInt = Annotated[int, Field(ge=1)]
NonNegativeFloat = Annotated[float, Field(ge=0)]
PositiveFloat = Annotated[float, Field(ge=1e-9)]
BandNumber = Annotated[int, Field(ge=1)]
Fraction = Annotated[float, Field(ge=0, le=1)]
# These have a maximum because they set the size of the graph that loads an untrusted run.
IterationCount = Annotated[int, Field(ge=0, le=100)]
HiddenDim = Annotated[int, Field(ge=1, le=16_384)]
InputResolution = Annotated[int, Field(ge=14, le=1400)]
WorkingResolution = Annotated[int, Field(ge=8, le=2048)]

_LIST_ITEM = re.compile(r"[^\s,;'\"()\[\]]+")


class Settings(pydantic.BaseModel):
    """An immutable table of settings. Its field names are the keys of recipe files.

    The names, order and types of fields enter stored fingerprints. Register each new field in
    `migrations.ADDED_SETTINGS`.
    """

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _coerce_value(cls, value: object, info: pydantic.ValidationInfo) -> object:
        """Parses the text of `value`, so that TOML, Python and command-line values act alike."""
        annotation = cls.model_fields[str(info.field_name)].annotation
        if isinstance(annotation, type) and issubclass(annotation, Settings):
            return value
        text = str(value)
        if annotation is float:
            return float(text)
        if annotation is int:
            number = float(text)  # Accepts "1e3" and "2.0", and rejects booleans.
            return int(number) if number.is_integer() else number
        if typing.get_origin(annotation) is tuple:
            unique_items = dict.fromkeys(_LIST_ITEM.findall(text))
            return tuple(unique_items)
        return text
