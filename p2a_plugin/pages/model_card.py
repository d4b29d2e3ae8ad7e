"""A shared model's card: its scores, its corpus and how to use it."""

from collections.abc import Mapping
from typing import Any

from p2a_plugin.evaluation.results import Results
from p2a_plugin.evaluation.tables import all_notes, channel_table, markdown, summary_table

_MNGU0 = "mngu0's own licence, which its makers give to registered researchers"
LICENCES = {
    "demo": "Apache-2.0. The speech is simulated",
    "mngu0": _MNGU0,
    "mngu0_norm": _MNGU0,
    "mocha_timit": "research and education only (Alan Wrench, Queen Margaret University College)",
}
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


def model_card(name: str, results: Results, config: Mapping[str, Any], licence: str | None) -> str:
    inputs = ["audio" if each == "speech" else "timed phones" for each in config["inputs"]]
    key, file = ("audio", "a.wav") if "audio" in inputs else ("phones", "a.TextGrid")
    facts = {
        "Input": " and ".join(inputs),
        "Phones": " ".join(config.get("token_list", [])[1:]),
        "Output": f"{', '.join(config['channels'])}, in mm at 200 Hz; x grows backward, y upward",
        "Corpus": results.corpus,
        "The corpus's licence": licence or "not stated. Ask before you use or share this model",
    }
    blocks = [
        _HEADER,
        f"# {markdown(results.title)}",
        f"A {config['model'].upper()} that predicts how its speaker's tongue, lips and jaw move.",
        "\n".join(f"- {title}: {markdown(text)}" for title, text in facts.items() if text),
        _USAGE.format(name=name, key=key, file=file),
        "## Scores",
        "RMSE and r are taken for each channel of each utterance, without outer silence, and "
        "averaged. The validation set chose the weights.",
        *map(markdown, all_notes(results)),
        summary_table(results).as_markdown(),
        channel_table(results, *next(iter(results.sets[-1].views.items()))).as_markdown(),
    ]
    return "\n\n".join(blocks) + "\n"
