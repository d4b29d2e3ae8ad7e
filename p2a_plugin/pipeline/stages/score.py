"""Stage 8: scores.json for each set, RESULTS.md and report.html."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_json, write_json, write_text
from p2a_plugin.core.records import Prediction, column_numbers
from p2a_plugin.corpora.origin import Origin, is_simulated
from p2a_plugin.corpora.overlap import count_overlap
from p2a_plugin.evaluation.baselines import Baselines
from p2a_plugin.evaluation.closures import Phonetics
from p2a_plugin.evaluation.metrics import offset_note
from p2a_plugin.evaluation.published import published_for
from p2a_plugin.evaluation.results import Results, SetResult, score_set
from p2a_plugin.evaluation.tables import results_markdown, terminal_text
from p2a_plugin.formats.data_folder import LSF_TABLE, DataFolder, read_positions
from p2a_plugin.formats.predictions import STD_TABLE, VARIANT_TABLE
from p2a_plugin.pages.report import report_html
from p2a_plugin.phonetics.timed_phones import speech_span, unseen_phones_note
from p2a_plugin.pipeline.datasets import trimmed
from p2a_plugin.pipeline.experiment import Experiment
from p2a_plugin.pipeline.recipe import Recipe

log = logging.getLogger(__name__)

_SIMULATED = (
    "Simulated: the speech behind these figures comes from a synthesiser. "
    "They say nothing about accuracy on real speakers."
)
_SMOOTHED = (
    "The reference is mngu0's normalised package, whose positions are averaged over three frames "
    "and trimmed by its makers. Do not compare these figures with those on the basic package."
)


def run(recipe: Recipe) -> None:
    results, folder = scored(Experiment.trained(recipe)), recipe.experiment_dir
    for result in results.sets:
        write_json(folder / result.name / "scores.json", result.scores)
    write_text(folder / "RESULTS.md", results_markdown(results))
    print(f"\n{terminal_text(results)}\n", flush=True)
    write_text(folder / "report.html", report_html(results))
    log.info("%s: RESULTS.md, report.html and each set's scores.json", folder)


def scored(experiment: Experiment) -> Results:
    recipe, model_data = experiment.recipe, experiment.data
    baselines = Baselines.fit(
        trimmed(model_data.sets.train), trimmed(model_data.sets.valid), model_data.targets.drift
    )
    weights = (recipe.weights if recipe.download_model else recipe.weights.resolve()).name
    phonetics = Phonetics.fit(model_data.sets.train)
    sets = [_score(experiment, name, baselines, phonetics, weights) for name in recipe.test_sets]
    simulated = any(result.scores["simulated"] for result in sets)
    origin = Origin.read(model_data.sets.train.path)
    paper = sets[0].scores["model"], "speech" if model_data.spec.feature_inputs else "phones"
    return Results(
        tag=recipe.tag,
        corpus=origin.title if origin else "hand-made data",
        published=published_for(origin.published_as if origin else None, *paper),
        simulated=simulated,
        weights=weights,
        sets=sets,
        history=[] if recipe.download_model else experiment.history,
        notes=[_SIMULATED] * simulated + list(_caveats(experiment, sets)),
    )


def _score(
    experiment: Experiment, name: str, baselines: Baselines, phonetics: Phonetics, weights: str
) -> SetResult:
    model_data = experiment.data
    data, output = model_data.sets[name], experiment.predictions(name)
    output.require()
    model = read_json(output.folder / "model.json")

    def read(table: str) -> list[np.ndarray]:
        return _between_silences(data, output.folder, table)

    predicted = Prediction(
        read("ema.scp"),
        read(STD_TABLE) if model["std"] else None,
        {variant: read(VARIANT_TABLE.format(variant)) for variant in model["variants"]},
    )
    utterances = trimmed(data)
    scores = score_set(data.channels, utterances, predicted, baselines) | {
        "model": model["model"],
        "simulated": model["simulated"] or is_simulated(data.path),
        "weights": weights,
        "unseen_phones": model["unseen_phones"],
        "choices": model["choices"],
        "drift_normalisation": model_data.targets.drift is not None,
    }
    training, elsewhere = [model_data.sets.train], experiment.learnt_elsewhere
    overlap = count_overlap(
        [] if model_data.recipe.download_model else training, data, elsewhere or ()
    )
    scores["shared_with_training"] = asdict(overlap) | {"complete": elsewhere is not None}
    scores |= phonetics.scores(utterances, predicted.ema)
    if model_data.sets.durations and not (data.unlabelled or model_data.recipe.download_model):
        labels, durations = [each.labels for each in data.utterances], model_data.sets.durations
        scores["durations"] = {
            "rmse_ms": durations.rmse_ms(labels),
            "phone_mean_rmse_ms": durations.without_context().rmse_ms(labels),
        }
    return SetResult(name, data.channels, utterances, predicted.ema, predicted.std, scores)


def _between_silences(data: DataFolder, folder: Path, table: str) -> list[np.ndarray]:
    channels, matrices = read_positions(folder, table)
    columns = column_numbers(channels, data.channels, folder / "channels")
    predictions = []
    for each in data.utterances:
        mm = matrices.get(each.name)
        if mm is None or len(mm) != len(each.ema) or np.isnan(mm).any():
            raise UserError(f"{folder / table}: no whole prediction for {each.name}.")
        predictions.append(mm[speech_span(each.labels)[1], columns])
    return predictions


def _caveats(experiment: Experiment, sets: list[SetResult]) -> Iterator[str]:
    recipe, model_data = experiment.recipe, experiment.data
    if (model_data.sets.train.path / LSF_TABLE).exists():
        yield _SMOOTHED
    elif unlabelled := [
        each for result in sets for each in model_data.sets[result.name].unlabelled
    ]:
        yield f"{len(unlabelled)} utterance(s) have no labels, so their outer silence is scored."
    if model_data.targets.drift:
        yield (
            "Drift normalisation is on: the model and the baselines are given the trend of "
            f"the neighbouring training utterances (width {model_data.spec.targets.drift_width:g})."
        )
    elif (speakers := len({each.speaker for each in model_data.sets.train.utterances})) > 1:
        yield (
            f"{speakers} speakers share one mean position, so the errors include their different "
            "anatomy. `drift_normalisation: true` gives each speaker its own."
        )
    if experiment.learnt_elsewhere is None:
        yield "The packed model has no record of what it learnt, which may include these sets."
    if recipe.download_model:
        yield "The model was trained elsewhere."
    elif not experiment.finished():
        yield f"Training stopped unfinished after epoch {len(experiment.history)}."
    elif experiment.out_of_time:
        yield f"Training reached max_minutes, unfinished, after epoch {len(experiment.history)}."
    elif active := experiment.history[-1].get("active_networks"):
        yield f"Training reached max_epoch with {active:.0f} network(s) not yet stopped."
    closures = (each for result in sets for each in result.scores["closures"].items())
    if loose := sorted({place for place, figures in closures if figures["frames_closed"] > 0.5}):
        yield (
            f"Most frames of any phone count as a closure of the {' and the '.join(loose)}, "
            "so those closures say little."
        )
    for result in sets:
        shared = result.scores["shared_with_training"]
        sentences = "an unknown number" if shared["sentence"] is None else shared["sentence"]
        yield (
            f"{result.name}: of {len(result.utterances)} utterances, {shared['content']} are "
            f"recordings that the model has learnt, and {sentences} repeat a sentence that it has."
        )
        if note := offset_note(result.utterances, result.predictions):
            yield f"{result.name}: {note}"
        if result.scores["unseen_phones"]:
            has_features = "features" in model_data.spec.as_config()["phone_inputs"]
            yield unseen_phones_note(result.name, result.scores["unseen_phones"], has_features)
