"""One module a stage, each with a function `run(recipe)`."""

# The modules in order, with their titles.
STAGES = {
    "prepare": "prepare data",
    "check": "check the corpus",
    "dump": "dump features",
    "tokens": "token list",
    "stats": "collect statistics",
} | {name: name for name in ("train", "infer", "score", "pack", "upload")}
