"""A model's card: its speakers, its corpora's licences and citations, its scores and its use."""

from p2a_plugin.evaluation.results import Results
from p2a_plugin.evaluation.tables import all_notes, channel_table, markdown, summary_table
from p2a_plugin.models.trained import TrainedModel

_HEADER = """---
library_name: espnet
license: other
tags: [espnet, p2a_plugin, articulatory, electromagnetic-articulography]
---"""
_USAGE = """## Usage

Install `p2a_plugin`, then:

```sh
p2a predict {name} {file} --out predictions
```

```python
from p2a_plugin import Articulator

result = Articulator.from_pretrained("{name}")({key}="{file}")
print(result.channels, result.times, result.mm)
```"""


def model_card(name: str, model: TrainedModel, licence: str | None, results: Results | None) -> str:
    """Return the card in Markdown. `licence` is the user's statement of their corpus's terms."""
    assert model.speakers is not None
    config, speakers = model.spec.as_config(), list(model.speakers.speakers)
    key, file = ("audio", "a.wav") if model.spec.reads("audio") else ("phones", "a.TextGrid")
    average = ". Without --speaker, the mouth is their average" if len(speakers) > 1 else ""
    simulated = "it learnt from a synthesiser, and shows no real speaker"
    facts = {
        "Inputs": ", ".join(config["inputs"]),
        "Phones": " ".join(config.get("token_list", [])[1:]),
        "Conditions": " ".join(config.get("condition_list", [])),
        "Output": f"{', '.join(config['channels'])}, in mm at 200 Hz; x grows backward, y upward",
        "Speakers": " ".join(speakers) + average,
        "Simulated": simulated if config["simulated"] else "",
    }
    unknown = licence or "not stated. Ask before you use or share this model"
    credits, unnamed = [], {"name": "The corpus", "licence": "", "citation": ""}
    for corpus in model.speakers.credits or [unnamed]:
        citation = f" Cite: {corpus['citation']}" if corpus["citation"] else ""
        credits.append(f"{corpus['name']}. Licence: {corpus['licence'] or unknown}.{citation}")
    if licence and not any(licence in credit for credit in credits):
        credits.append(f"Terms stated by the model's maker: {licence}.")
    blocks = [
        _HEADER,
        f"# {markdown(results.title if results else name)}",
        f"A model ({markdown(config['model'])}) of how the tongue, lips and jaw move in speech.",
        "\n".join(f"- {title}: {markdown(text)}" for title, text in facts.items() if text),
        "## Training data",
        "\n".join(f"- {markdown(credit)}" for credit in credits),
        _USAGE.format(name=name, key=key, file=file),
    ]
    if results:
        blocks += [
            "## Scores",
            "RMSE and r are taken for each channel of each utterance, without outer silence, and "
            "averaged. The validation set chose the weights.",
            *map(markdown, all_notes(results)),
            summary_table(results).as_markdown(),
            channel_table(results, *next(iter(results.sets[-1].views.items()))).as_markdown(),
        ]
    return "\n\n".join(blocks) + "\n"
