"""Stage 9: the model as one zip that needs nothing else of the recipe."""

import logging
import shlex

import numpy as np

from p2a_plugin.corpora.overlap import utterance_keys
from p2a_plugin.formats.packed import Packed
from p2a_plugin.inputs.frontends.loudness import frame_levels, speech_level
from p2a_plugin.models.speaker import Speaker
from p2a_plugin.phonetics.measures import Anatomy
from p2a_plugin.pipeline.experiment import Experiment
from p2a_plugin.pipeline.model_data import ModelData
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.stages.infer import load_model

log = logging.getLogger(__name__)

_MOST_LEVELS = 200


def run(recipe: Recipe) -> None:
    path = recipe.experiment_dir / f"p2a_{recipe.tag}.zip"
    packed_model(Experiment.trained(recipe)).write(path)
    log.info("%s: packed. Try: p2a predict %s INPUT --out DIR", path, shlex.quote(str(path)))


def packed_model(experiment: Experiment) -> Packed:
    data, train = experiment.data, experiment.data.sets.train
    positions = np.concatenate([utterance.ema for utterance in data.targets.of(train)])
    learnt = sorted(utterance_keys(train) | set(experiment.learnt_elsewhere or ()))
    anatomy = Anatomy.fit(train.channels, positions)
    silence = data.sets.origin.silence.split() if data.sets.origin else []
    speaker = Speaker(anatomy, data.sets.durations, _levels(data), learnt, silence)
    return load_model(data.recipe).packed(speaker)


def _levels(data: ModelData) -> list[float]:
    if not data.spec.reads("audio"):
        return []
    sources = [*data.sources(data.recipe.train_set).values()]
    some = sources[:: -(-len(sources) // _MOST_LEVELS)]
    levels = [speech_level(frame_levels(n.audio, n.channel)) for n in some if n.audio]
    return np.quantile(levels, [0, 0.5, 1]).tolist()
