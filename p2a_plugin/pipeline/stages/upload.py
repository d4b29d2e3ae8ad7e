"""Stage 10: the packed model and its card to the Hugging Face Hub. No recording goes."""

import logging
from dataclasses import replace

from huggingface_hub import get_token

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.hub import commit_files, open_repository
from p2a_plugin.pages.model_card import model_card
from p2a_plugin.pipeline.experiment import Experiment
from p2a_plugin.pipeline.prediction import load_model
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.stages.score import scored

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    if not recipe.hf_repo:
        raise UserError("Name the repository to upload to: --hf_repo USER/NAME.")
    if get_token() is None:
        raise UserError("You are not logged in to the Hub. Run `hf auth login`, or set HF_TOKEN.")
    experiment = Experiment.trained(recipe)
    # Packed and scored anew, so that the card and the weights cannot be of different runs.
    model, results = load_model(experiment), scored(experiment)
    licences = [credit["licence"] for credit in model.speakers.credits] if model.speakers else []
    if recipe.hf_public and not (recipe.corpus_licence or (licences and all(licences))):
        raise UserError("A public model must state its corpus's terms: --corpus_licence TEXT.")
    name, is_private = open_repository(recipe.hf_repo, private=not recipe.hf_public)
    card = model_card(name, model, recipe.corpus_licence, results)
    url = commit_files(name, replace(model.packed(), card=card).files(), f"Upload {recipe.tag}")
    log.info("%s: uploaded, %s", url, "private" if is_private else "public")
