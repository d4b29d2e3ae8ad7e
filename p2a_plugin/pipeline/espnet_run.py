"""Running the ESPnet task on a recipe's dumps, with its chatter in a log file."""

import argparse
import contextlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from p2a_plugin.corpora.origin import is_simulated
from p2a_plugin.inputs.base import Input
from p2a_plugin.pipeline.model_data import ModelData


def task_arguments(
    data: ModelData, options: Sequence[object], inputs: Sequence[Input]
) -> argparse.Namespace:
    """Return the task's arguments for these options, on the dumps of the targets and `inputs`."""
    # This takes seconds to import, which a stage with nothing to do should not pay.
    from p2a_plugin.task.p2a_task import P2ATask

    args, train = P2ATask.get_parser().parse_args(list(map(str, options))), data.sets.train
    vars(args).update(data.spec.as_config(), channels=list(train.channels))
    args.simulated, args.phone_set = is_simulated(train.path), train.phone_set
    for model_input in inputs:
        if model_input.tokens_key:
            setattr(args, model_input.tokens_key, str(data.tokens(model_input).file))
    # These are set directly, because on the command line a comma would split a path.
    for role, name in zip(("train", "valid"), data.training_sets, strict=True):
        folder = data.target_dump(name).folder
        streams = {"ema": (folder / "ema.scp", "kaldi_ark")}
        for model_input in inputs:
            if model_input.reads == "labels":
                streams["text"] = folder / "text", "text"
                streams["durations"] = folder / "durations", "text_int"
            else:
                file = data.input_dump(model_input, name).file
                streams[model_input.name] = file, "kaldi_ark" if file.suffix == ".scp" else "text"
        listed = [(str(path), key, kind) for key, (path, kind) in streams.items()]
        setattr(args, f"{role}_data_path_and_name_and_type", listed)
    return args


def run_task(args: argparse.Namespace, log_file: Path) -> None:
    from p2a_plugin.task.p2a_task import P2ATask

    try:
        with _logging_to(log_file, args.log_level):
            P2ATask.main(args)
    except OSError as error:
        error.filename = error.filename or str(log_file.parent)
        raise


@contextlib.contextmanager
def _logging_to(file: Path, level: str) -> Iterator[None]:
    root, level_before = logging.getLogger(), logging.getLogger().level
    with file.open("a", encoding="utf-8") as stream, contextlib.redirect_stderr(stream):
        handler = logging.StreamHandler(stream)
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s: %(message)s"))
        root.addHandler(handler)
        root.setLevel(level)
        try:
            yield
        finally:
            root.removeHandler(handler)
            root.setLevel(level_before)
