"""The speaker as an input. Every model knows their mouth's size; this adds how they speak."""

from pydantic import Field

from p2a_plugin.core.schema import FROM_FILE
from p2a_plugin.corpora.mouth_scale import speaker_name
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.inputs.label import LabelInput


class SpeakerLabel(LabelInput):
    name, tokens_key = "speaker", "speaker_list"

    speaker_list: list[str] = Field([], description="Stage 4's file", json_schema_extra=FROM_FILE)

    @property
    def labels(self) -> list[str]:
        return self.speaker_list

    def require(self, data: DataFolder) -> dict[str, str]:
        return {utterance.name: speaker_name(utterance) for utterance in data.utterances}
