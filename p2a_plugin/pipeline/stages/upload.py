"""Stage 10: the packed model and its card to the Hugging Face Hub. No recording goes."""

import logging

from huggingface_hub import CommitOperationAdd, HfApi, get_token

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.hub import hub_errors
from p2a_plugin.corpora.origin import Origin
from p2a_plugin.pages.model_card import LICENCES, model_card
from p2a_plugin.pipeline.products import Products
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.stages.pack import packed_model
from p2a_plugin.pipeline.stages.score import scored

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    if not recipe.hf_repo:
        raise UserError("Name the repository to upload to: --hf_repo USER/NAME.")
    if get_token() is None:
        raise UserError("You are not logged in to the Hub. Run `hf auth login`, or set HF_TOKEN.")
    products = Products(recipe, trained=True)
    # Packed and scored anew, so that the card and the weights cannot be of different runs.
    packed, results = packed_model(products), scored(products)
    origin = Origin.read(products.train.path)
    licence = recipe.corpus_licence or LICENCES.get(origin.corpus if origin else "")
    if recipe.hf_public and not licence:
        raise UserError("A public model must state its corpus's terms: --corpus_licence TEXT.")
    hub, private = HfApi(), not recipe.hf_public
    with hub_errors(f"Uploading to {recipe.hf_repo}"):
        name = hub.create_repo(recipe.hf_repo, private=private, exist_ok=True).repo_id
        is_private = hub.model_info(name).private
        if private and not is_private:
            raise UserError(f"{name} is public. Add --hf_public true, or name another repository.")
        card = model_card(name, results, packed.config, licence)
        files = packed.files() | {"README.md": card.encode()}
        additions = [CommitOperationAdd(path, content) for path, content in files.items()]
        hub.create_commit(name, additions, commit_message=f"Upload {recipe.tag}")
    log.info("%s/%s: uploaded, %s", hub.endpoint, name, "private" if is_private else "public")
