"""Typed, frozen settings that are read from a config's keys or from the command line."""

import argparse
from collections.abc import Iterable, Mapping
from typing import Any, Self, get_args, get_origin

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from p2a_plugin.core.errors import UserError


class Schema(BaseModel):
    """A subclass declares some of a config's keys as its fields, and ignores the other keys."""

    model_config = ConfigDict(frozen=True, protected_namespaces=(), defer_build=True)

    @classmethod
    def parse(cls, config: Mapping[str, Any], source: object) -> Self:
        """Check the keys. A null one takes its default, and an error names `source` and the key."""
        try:
            return cls(
                **{key: config[key] for key in cls.model_fields if config.get(key) is not None}
            )
        except ValidationError as error:
            fault = error.errors()[0]
        if fault["type"] == "value_error":
            raise UserError(f"{source}: {fault['ctx']['error']}.")
        key = ".".join(part for part in fault["loc"] if isinstance(part, str))
        if fault["type"] == "missing":
            raise UserError(f"{source}: {key} is missing.")
        cause = fault["msg"].removeprefix("Input ")
        raise UserError(f"{source}: {key} {cause}, not {fault['input']!r:.80}.")

    def as_config(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def add_options(parser: argparse.ArgumentParser, schemas: Iterable[type[Schema]]) -> None:
    """Give `parser` an option for each key that it lacks, in the syntax of ESPnet's tasks."""
    from espnet2.utils.nested_dict_action import NestedDictAction  # these two import no torch
    from espnet2.utils.types import str_or_none

    taken = {action.dest for action in parser._actions}
    fields = {key: field for schema in schemas for key, field in schema.model_fields.items()}
    for key, field in fields.items():
        kind, syntax = field.annotation, dict[str, Any](type=str_or_none)
        if get_origin(kind) is dict:
            syntax = {"action": NestedDictAction}
        elif get_origin(kind) is list and get_origin(get_args(kind)[0]) is list:
            syntax = {"type": yaml.safe_load}
        elif get_origin(kind) is list and not field.json_schema_extra:
            syntax = {"nargs": "*"}
        if key not in taken:
            parser.add_argument(f"--{key}", default=field.default, help=field.description, **syntax)


# Marks a list that the command line gives as the name of a file.
FROM_FILE: dict[str, Any] = {"from_file": True}
