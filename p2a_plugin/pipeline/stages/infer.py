"""Stage 7: predictions in mm, frame for frame with each data folder."""

import logging
from functools import partial

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_yaml, write_json
from p2a_plugin.core.progress import progress
from p2a_plugin.core.records import SILENCE, Prediction, Utterance
from p2a_plugin.corpora.drift import Drift
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.formats.predictions import write_predictions
from p2a_plugin.inference.predict import BATCH_FRAMES, Source, predict
from p2a_plugin.inputs.speech import Speech
from p2a_plugin.models.speaker import Speaker
from p2a_plugin.models.trained import TrainedModel
from p2a_plugin.phonetics.timed_phones import phone_set, unseen_phones_note
from p2a_plugin.pipeline.experiment import Experiment
from p2a_plugin.pipeline.hardware import require_gpus, using_cores
from p2a_plugin.pipeline.products import Products
from p2a_plugin.pipeline.recipe import Recipe

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    products = Products(recipe, trained=True)
    for name in recipe.test_sets:
        products.data(name)  # a fault in any set is reported before work on the first
    batch_frames = _batch_frames(recipe)
    model = load_model(products)
    if recipe.gpu_inference:
        require_gpus(1, "--gpu_inference true")
        model.network.cuda()
    with using_cores(recipe.inference_nj):
        for name in recipe.test_sets:
            _write_set(products, name, model, batch_frames)


def predict_set(
    products: Products,
    name: str,
    model: TrainedModel,
    batch_frames: int = BATCH_FRAMES,
    variants: bool = True,
) -> dict[str, Prediction[np.ndarray]]:
    data, speech = products.data(name), products.speech(name) if model.spec.frontend else None
    if speech:
        speech.dumped |= products.dumped_features(name)
    sources = [_source(each, speech, model.speaker) for each in data.utterances]
    predictions = predict(model, sources, batch_frames, products.recipe.inference_nj, variants)
    shown = progress(predictions, name, len(sources))
    by_name = {each.name: own for each, own in zip(data.utterances, shown, strict=True)}
    if products.drift:
        _add_drift(by_name, products.drift, data, model.spec.channels)
    return by_name


def _source(utterance: Utterance, speech: Speech | None, speaker: Speaker | None) -> Source:
    if speech and speaker and speaker.levels_db:
        # A model from elsewhere, whose recordings may have had another level or channel.
        return Source(utterance.labels, speaker.hear(speech.frontend, speech.audio(utterance))[0])
    return Source(utterance.labels, partial(speech.extract, utterance) if speech else None)


def _write_set(products: Products, name: str, model: TrainedModel, batch_frames: int) -> None:
    spec, folder = model.spec, products.predictions(name).folder
    spoken = phone_set(each.labels for each in products.data(name).utterances) - {SILENCE}
    if unseen := sorted(spoken - set(spec.token_list[1:])) if spec.token_list else []:
        log.warning("%s", unseen_phones_note(name, unseen, bool(spec.token_features)))
    by_name = predict_set(products, name, model, batch_frames)
    write_predictions(folder, spec.channels, by_name)
    first = next(iter(by_name.values()))
    facts = {
        "model": spec.model,
        "simulated": spec.simulated,
        "unseen_phones": unseen,
        "std": first.std is not None,
        "variants": list(first.variants),
        "choices": {
            key: dict(zip(spec.channels, values, strict=True))
            for key, values in model.network.choices().items()
        },
    }
    write_json(folder / "model.json", facts)
    products.predictions(name).seal()
    log.info("%s: %d utterances", folder / "ema.scp", len(by_name))


def _add_drift(
    predictions: dict[str, Prediction[np.ndarray]], drift: Drift, data: DataFolder, names: list[str]
) -> None:
    """In place. A shared model may have channels that the data lack, and those stay as they are."""
    for each in data.utterances:
        known = dict(zip(data.channels, drift.offset(each), strict=True))
        for mm in predictions[each.name].ema, *predictions[each.name].variants.values():
            mm += [known.get(name, 0) for name in names]


def load_model(products: Products) -> TrainedModel:
    recipe = products.recipe
    Experiment(products).require_weights()
    if recipe.download_model:
        return TrainedModel.from_packed(recipe.download_model)
    return TrainedModel.from_files(recipe.experiment_dir / "config.yaml", recipe.weights)


def _batch_frames(recipe: Recipe) -> int:
    config = read_yaml(recipe.inference_config)
    frames = config.get("batch_frames")
    if config.keys() != {"batch_frames"} or not isinstance(frames, int) or frames < 1:
        raise UserError(f"{recipe.inference_config}: expected only `batch_frames: N`, N above 0.")
    return frames
