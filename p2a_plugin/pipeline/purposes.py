"""What each folder of a recipe is for. No stage writes into a folder that has another purpose."""

DATA, DUMP, STATISTICS = "prepared data", "a dump", "statistics"
EXPERIMENT, STUDY, PREDICTIONS = "an experiment", "a study", "predictions"


def scores_of(weights_digest: str) -> str:
    """Return the purpose of the folder in which --download_model scores these weights."""
    return f"the scores of the model {weights_digest[:12]}"
