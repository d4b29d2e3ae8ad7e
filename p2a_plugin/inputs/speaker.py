"""Who speaks. Every model knows each speaker's size and position; this adds their own manner."""

from pydantic import Field

from p2a_plugin.core.schema import FROM_FILE
from p2a_plugin.corpora.mouth_scale import speaker_name
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.inputs.label import LabelInput


class SpeakerLabel(LabelInput):
    name, tokens_key = "speaker", "speaker_list"

    speaker_list: list[str] = Field([], description="A file of them", json_schema_extra=FROM_FILE)

    @property
    def labels(self) -> list[str]:
        return self.speaker_list

    def require(self, data: DataFolder) -> dict[str, str]:
        return {utterance.name: speaker_name(utterance) for utterance in data.utterances}
