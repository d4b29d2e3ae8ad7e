"""corpus.yaml: what a folder's files do not say about themselves."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_yaml_as_text

FILE_NAME = "corpus.yaml"
_MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0}

# A number counted from 1, or the name that the files use.
type Sensor = Annotated[str, StringConstraints(to_lower=True)]
type Coil = Annotated[str, StringConstraints(to_lower=True, pattern=r"^\S+$")]
type Axis = Annotated[str, StringConstraints(to_lower=True, pattern=r"^[-+]?[xyzXYZ]$")]
type Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Patterns(_Section):
    ema: str | None = None
    labels: str | None = None
    audio: str | None = None

    @field_validator("*")
    @classmethod
    def _usable(cls, pattern: str | None) -> str | None:
        if pattern is None:
            return None
        fields = re.findall(r"\{[^}]*\}", pattern)
        if len(set(fields)) != len(fields) or set(fields) - {"{id}", "{speaker}"}:
            raise ValueError("a pattern takes {id} and {speaker}, each once at most")
        if "{id}" not in fields and not pattern.lower().endswith(".ctm"):
            raise ValueError("the pattern needs {id}")
        if Path(pattern).is_absolute() or re.search(r"[}*]\{|\}\*|\*\*(?!/)|[^/]\*\*", pattern):
            raise ValueError("a pattern is relative, and has text between its {fields} and stars")
        return pattern


class Axes(_Section):
    back: Axis
    up: Axis

    @model_validator(mode="after")
    def _differ(self) -> Self:
        if self.back[-1] == self.up[-1]:
            raise ValueError("back and up must be different axes")
        return self


class BitePlane(_Section):
    file: str
    front: Sensor
    left: Sensor
    right: Sensor


class Description(_Section):
    files: Patterns = Patterns()
    speakers: list[str] = []
    exclude: list[str] = []
    tier: str | None = None
    silence: list[str] = []
    phone_set: str | None = None

    sensors: dict[Coil, Sensor] = {}
    axes: Axes | None = None
    # A number is mm for each unit.
    unit: Literal["mm", "cm", "m"] | Positive = "mm"
    # Seconds by which the EMA is late on the audio and the labels.
    delay: float = Field(default=0.0, ge=-60, le=60)
    reference: list[Sensor] = []
    bite_plane: BitePlane | None = None

    # For bare matrices. A rate also replaces the 200 Hz of AG500 files.
    rate: Positive | None = None
    columns: list[Coil] = []
    values_per_sensor: int | None = Field(default=None, ge=2)
    variable: str | None = None

    @field_validator("unit", mode="before")
    @classmethod
    def _in_any_case(cls, unit: object) -> object:
        return unit.lower() if isinstance(unit, str) else unit

    @field_validator("silence", "reference", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return [value] if isinstance(value, str) and value else value

    @property
    def mm_per_unit(self) -> float:
        return _MM_PER_UNIT[self.unit] if isinstance(self.unit, str) else self.unit

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(self.reference) == 2 or (self.bite_plane and not self.reference):
            raise ValueError(
                "head correction needs three or more sensors under `reference`, "
                "or one six-degree sensor"
            )
        if self.bite_plane and self.axes:
            raise ValueError("the bite plane sets the axes: leave out `axes`")
        if self.columns and self.values_per_sensor:
            raise ValueError("give `columns` or `values_per_sensor`, not both")
        used = [*self.sensors.values(), *self.reference]
        if repeated := sorted({sensor for sensor in used if used.count(sensor) > 1}):
            raise ValueError(f"sensor {repeated[0]} is named twice")
        return self

    @classmethod
    def read(cls, folder: Path) -> "Description":
        path = folder / FILE_NAME
        if not path.exists():
            if (misnamed := folder / "corpus.yml").exists():
                raise UserError(f"{misnamed}: rename it to {FILE_NAME}.")
            return cls()
        try:
            return cls.model_validate(read_yaml_as_text(path) or {})
        except ValidationError as error:
            faults = {
                ".".join(map(str, fault["loc"][: 1 if fault["loc"][:1] == ("unit",) else 2])): (
                    "no such key" if fault["type"] == "extra_forbidden" else fault["msg"]
                ).removeprefix("Value error, ")
                for fault in reversed(error.errors())
            }
            lines = (": ".join(filter(None, (str(path), *fault))) + "." for fault in faults.items())
            raise UserError("\n".join(lines)) from None
