"""Stage 7: predictions in mm, frame for frame with each data folder."""

import logging

from p2a_plugin.core.files import write_json
from p2a_plugin.core.ownership import claim_folder, is_ours
from p2a_plugin.core.records import SILENCE
from p2a_plugin.formats.predictions import write_predictions
from p2a_plugin.inputs.phones import Phones
from p2a_plugin.models.trained import TrainedModel
from p2a_plugin.phonetics.timed_phones import phone_set, unseen_phones_note
from p2a_plugin.pipeline.experiment import REPORTS, Experiment
from p2a_plugin.pipeline.hardware import require_gpus, using_cores
from p2a_plugin.pipeline.prediction import load_model, model_facts, predict_set
from p2a_plugin.pipeline.recipe import Recipe

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    experiment, batch_frames = Experiment.trained(recipe), recipe.batch_frames
    model = load_model(experiment)
    claim_folder(experiment.folder, recipe.purpose, "--tag")
    if recipe.gpu_inference:
        require_gpus(1, "--gpu_inference true")
        model.network.cuda()
    with using_cores(recipe.inference_nj):
        for name in recipe.test_sets:
            _write_set(experiment, name, model, batch_frames)


def _write_set(experiment: Experiment, name: str, model: TrainedModel, batch_frames: int) -> None:
    spec, output, unseen = model.spec, experiment.predictions(name), []
    if phones := spec.input(Phones):
        labels = (utterance.labels for utterance in experiment.data.sets[name].utterances)
        spoken = phone_set(labels) - {SILENCE}
        if unseen := sorted(spoken - set(phones.token_list[1:])):
            log.warning("%s", unseen_phones_note(name, unseen, bool(phones.token_features)))
    output.claim()
    if not output.is_current():
        # The scores of other predictions must not stand beside these.
        stale = output.folder / "scores.json", *(experiment.folder / file for file in REPORTS)
        for path in filter(is_ours, stale):
            path.unlink()
    by_name = predict_set(experiment.data, name, model, batch_frames)
    write_predictions(output.folder, spec.channels, by_name)
    first = next(iter(by_name.values()))
    facts = {
        "model": spec.network.model,
        "simulated": spec.targets.simulated,
        "unseen_phones": unseen,
        **model_facts(experiment.data, name, model),
        "std": first.std is not None,
        "variants": list(first.variants),
        "choices": {
            key: dict(zip(spec.channels, values, strict=True))
            for key, values in model.network.choices().items()
        },
    }
    write_json(output.folder / "model.json", facts)
    experiment.predictions(name).seal()
    log.info("%s: %d utterances", output.file, len(by_name))
