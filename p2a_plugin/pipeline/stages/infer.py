"""Stage 7: predictions in mm, frame for frame with each data folder."""

import logging

import numpy as np

from p2a_plugin.core.files import write_json
from p2a_plugin.core.ownership import claim_folder, is_ours
from p2a_plugin.core.progress import progress
from p2a_plugin.core.records import SILENCE, Prediction
from p2a_plugin.formats.predictions import write_predictions
from p2a_plugin.inference.predict import BATCH_FRAMES, predict
from p2a_plugin.inputs.phones import Phones
from p2a_plugin.inputs.speech import Speech
from p2a_plugin.models.trained import TrainedModel
from p2a_plugin.phonetics.timed_phones import phone_set, unseen_phones_note
from p2a_plugin.pipeline.experiment import REPORTS, Experiment
from p2a_plugin.pipeline.hardware import require_gpus, using_cores
from p2a_plugin.pipeline.model_data import ModelData
from p2a_plugin.pipeline.recipe import Recipe

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    experiment, batch_frames = Experiment.trained(recipe), recipe.batch_frames
    model = load_model(recipe)
    claim_folder(experiment.folder, recipe.purpose, "--tag")
    if recipe.gpu_inference:
        require_gpus(1, "--gpu_inference true")
        model.network.cuda()
    with using_cores(recipe.inference_nj):
        for name in recipe.test_sets:
            _write_set(experiment, name, model, batch_frames)


def load_model(recipe: Recipe) -> TrainedModel:
    if recipe.download_model:
        return TrainedModel.from_packed(recipe.download_model, recipe.network)
    named = recipe.config.spec.network.model if recipe.config_named else recipe.network
    return TrainedModel.from_files(recipe.experiment_dir / "config.yaml", recipe.weights, named)


def predict_set(
    data: ModelData,
    name: str,
    model: TrainedModel,
    batch_frames: int = BATCH_FRAMES,
    variants: bool = True,
) -> dict[str, Prediction[np.ndarray]]:
    sources, speech = data.dumped_sources(name), model.spec.input(Speech)
    if speech and model.speaker and model.speaker.levels_db:
        # A model from elsewhere may have learnt from recordings at another level.
        sources = {key: model.speaker.hear(speech, source)[0] for key, source in sources.items()}
    predictions = predict(
        model, [*sources.values()], batch_frames, data.recipe.inference_nj, variants
    )
    by_name = dict(zip(sources, progress(predictions, name, len(sources)), strict=True))
    if drift := data.targets.drift:
        for utterance in data.sets[name].utterances:
            known = dict(zip(data.sets[name].channels, drift.offset(utterance), strict=True))
            for mm in by_name[utterance.name].ema, *by_name[utterance.name].variants.values():
                mm += [known.get(channel, 0) for channel in model.spec.channels]
    return by_name


def _write_set(experiment: Experiment, name: str, model: TrainedModel, batch_frames: int) -> None:
    spec, output, unseen = model.spec, experiment.predictions(name), []
    if phones := spec.input(Phones):
        spoken = phone_set(u.labels for u in experiment.data.sets[name].utterances) - {SILENCE}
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
