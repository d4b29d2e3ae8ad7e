"""Stage 8: scores.json for each set, RESULTS.md and report.html."""

import logging
from collections.abc import Iterator
from dataclasses import asdict

from p2a_plugin.core.errors import first_few
from p2a_plugin.core.files import read_json, write_json, write_text
from p2a_plugin.corpora.origin import is_simulated
from p2a_plugin.corpora.overlap import count_overlap
from p2a_plugin.evaluation.metrics import offset_note
from p2a_plugin.evaluation.over_speakers import mean_scores
from p2a_plugin.evaluation.published import published_for
from p2a_plugin.evaluation.results import Results, SetScores
from p2a_plugin.evaluation.tables import results_markdown, terminal_text
from p2a_plugin.formats.data_folder import LSF_TABLE
from p2a_plugin.formats.predictions import read_predictions
from p2a_plugin.pages.report import report_html
from p2a_plugin.phonetics.timed_phones import unseen_phones_note
from p2a_plugin.pipeline.experiment import Experiment
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.scoring import speakers_predictions, with_scores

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
    recipe, data, origin = experiment.recipe, experiment.data, experiment.data.sets.origin
    weights = (recipe.weights if recipe.download_model else recipe.weights.resolve()).name
    sets = [_score(experiment, name, weights) for name in recipe.test_sets]
    simulated = any(result.scores["simulated"] for result in sets)
    paper = data.spec.network.model, "speech" if data.spec.feature_inputs else "phones"
    notes = [_SIMULATED] if simulated else []
    notes += _training_notes(experiment)
    notes += [note for result in sets for note in _set_notes(experiment, result)]
    return Results(
        tag=recipe.tag,
        corpus=origin.title if origin else "hand-made data",
        published=published_for(origin.published_as if origin else None, *paper),
        simulated=simulated,
        weights=weights,
        sets=sets,
        history=[] if recipe.download_model else experiment.history,
        notes=notes,
    )


def _score(experiment: Experiment, name: str, weights: str) -> SetScores:
    data, output = experiment.data, experiment.predictions(name)
    output.require()
    model, sets = read_json(output.folder / "model.json"), data.sets
    predicted = read_predictions(output.folder, sets[name], model["std"], model["variants"])
    unscored = speakers_predictions(data, name, predicted, model)
    speakers = [with_scores(data, result) for result in unscored]
    before = experiment.learnt_elsewhere
    training = [] if data.recipe.download_model else [sets.train]
    overlap = asdict(count_overlap(training, sets[name], before["learnt"]))
    scores = mean_scores([result.scores for result in speakers]) | {
        "speakers": {result.speaker: result.scores for result in speakers},
        "model": model["model"],
        "simulated": model["simulated"] or is_simulated(sets[name].path),
        "weights": weights,
        "unseen_phones": model["unseen_phones"],
        "choices": model["choices"],
        "drift_normalisation": data.targets.drift is not None,
        "shared_with_training": overlap | {"complete": before["learnt_is_complete"]},
    }
    return SetScores(name, scores, speakers)


def _training_notes(experiment: Experiment) -> Iterator[str]:
    data, epochs = experiment.data, len(experiment.history)
    if (data.sets.train.path / LSF_TABLE).exists():
        yield _SMOOTHED
    if data.targets.drift:
        yield (
            'Drift normalisation is on. The rows "with the trend" also know the trend of the '
            f"neighbouring training utterances (width {data.spec.targets.drift_width:g}), which "
            "the packed model does not."
        )
    if not experiment.learnt_elsewhere["learnt_is_complete"]:
        yield "The packed model has no record of what it learnt, which may include these sets."
    if experiment.recipe.download_model:
        yield "The model was trained elsewhere."
    elif not experiment.finished():
        yield f"Training stopped unfinished after epoch {epochs}."
    elif experiment.out_of_time:
        yield f"Training reached max_minutes, unfinished, after epoch {epochs}."
    elif active := experiment.history[-1].get("active_networks"):
        yield f"Training reached max_epoch with {active:.0f} network(s) not yet stopped."


def _set_notes(experiment: Experiment, result: SetScores) -> Iterator[str]:
    name, scores, data = result.name, result.scores, experiment.data
    shared = scores["shared_with_training"]
    sentences = "an unknown number" if shared["sentence"] is None else shared["sentence"]
    yield (
        f"{name}: of {scores['utterances']} utterances, {shared['content']} are recordings that "
        f"the model has learnt, and {sentences} repeat a sentence that it has learnt."
    )
    count, is_trimmed = len(data.sets[name].unlabelled), (data.sets[name].path / LSF_TABLE).exists()
    if count and not is_trimmed:
        yield f"{name}: {count} utterance(s) have no labels, so their outer silence is scored."
    speakers = {part.speaker: part.scores for part in result.speakers}
    scaled_by = {key: part["scaled_by"] for key, part in speakers.items() if part["unseen"]}
    for source in sorted(set(scaled_by.values())):
        unseen = (speaker for speaker in scaled_by if scaled_by[speaker] == source)
        caveat = " That is the scored set itself, so the RMSE is too good."
        yield (
            f"{name}: the model does not know {first_few(unseen)}. Its predictions were given each "
            f"speaker's mean and standard deviation in the set {source}, and the baseline is that "
            f"mean.{caveat if source == name else ''}"
        )
    known = (speaker for speaker in speakers.keys() - scaled_by if name != data.recipe.train_set)
    if alone := sorted(speaker for speaker in known if data.sets.describing(speaker, name) == name):
        yield f"{name}: the baselines of {first_few(alone)} come from this set, so are too good."
    for place in scores["closures"]:
        stops = {key: part["closures"].get(place, {}) for key, part in speakers.items()}
        if loose := [speaker for speaker in stops if stops[speaker].get("frames_closed", 0) > 0.5]:
            yield (
                f"{name}: the coils do not show closures of the {place} for {first_few(loose)}, "
                "since most frames of any phone come as near."
            )
    for part in result.speakers:
        if note := offset_note(part.utterances, part.predicted.ema):
            yield f"{name}, {part.speaker}: {note}"
    if scores["unseen_phones"]:
        has_features = "features" in data.spec.as_config()["phone_inputs"]
        yield unseen_phones_note(name, scores["unseen_phones"], has_features)
