"""How an utterance was spoken: an emotion, a rate or a day, from the corpus's conditions.txt."""

from collections.abc import Mapping

from pydantic import Field

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.schema import FROM_FILE
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.inputs.label import LabelInput


class Condition(LabelInput):
    name, tokens_key = "condition", "condition_list"

    condition_list: list[str] = Field([], description="Stage 4's file", json_schema_extra=FROM_FILE)

    @property
    def labels(self) -> list[str]:
        return self.condition_list

    def require(self, data: DataFolder) -> Mapping[str, str]:
        names = (utterance.name for utterance in data.utterances)
        if absent := [name for name in names if name not in data.conditions]:
            raise UserError(
                f"The model takes a condition, but {data.path} has none for {first_few(absent)}. "
                "List each id with its label in the corpus's conditions.txt."
            )
        return {name: "_".join(label.split()) for name, label in data.conditions.items()}
