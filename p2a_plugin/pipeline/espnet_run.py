"""Running the ESPnet task on a recipe's dumps, with its chatter in a log file."""

import argparse
import contextlib
import logging
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from p2a_plugin.corpora.origin import is_simulated
from p2a_plugin.pipeline.products import Products


def task_arguments(products: Products, options: Sequence[object]) -> argparse.Namespace:
    """The task's arguments from command-line `options`, reading the recipe's dumps."""
    # Imported late: it takes seconds, which a stage with nothing to do should not pay.
    from p2a_plugin.task.p2a import P2ATask

    recipe = products.recipe
    args = P2ATask.get_parser().parse_args([str(option) for option in options])
    # Set directly, because on the command line a comma would split a path.
    for role, name in ("train", recipe.train_set), ("valid", recipe.valid_set):
        setattr(args, f"{role}_data_path_and_name_and_type", _streams(products, name))
    if products.frontend:
        vars(args).update(products.frontend.as_config())
    if products.takes_phones:
        tokens = products.tokens()
        args.token_list, *units = (str(tokens.folder / name) for name in tokens.files)
        args.unit_model = next(iter(units), None)
    args.inputs = ["phones"] * products.takes_phones + ["speech"] * bool(products.frontend)
    args.phone_inputs = products.phone_inputs
    args.drift_normalisation = products.drift_width is not None
    args.channels = list(products.train.channels)
    args.simulated = is_simulated(products.train.path)
    return args


def _streams(products: Products, name: str) -> list[tuple[str, str, str]]:
    """Each file of a dumped set, with its data name and its type."""
    folder = products.dump(name).folder
    streams = [(folder / "ema.scp", "ema", "kaldi_ark")]
    if products.frontend:
        streams.append((products.features(name).folder / "feats.scp", "speech", "kaldi_ark"))
    if products.takes_phones:
        streams += [
            (folder / "text", "text", "text"),
            (folder / "durations", "durations", "text_int"),
        ]
    return [(str(path), key, kind) for path, key, kind in streams]


def run_task(args: argparse.Namespace, log_file: Path) -> None:
    from p2a_plugin.task.p2a import P2ATask

    log_file.parent.mkdir(parents=True, exist_ok=True)
    threading.excepthook = _report_unless_writing_failed
    try:
        with _logging_to(log_file, args.log_level):
            P2ATask.main(args)
    except OSError as error:
        error.filename = error.filename or str(log_file.parent)
        raise


def _report_unless_writing_failed(failure: threading.ExceptHookArgs) -> None:
    """TensorBoard's thread hands its error to the main one, which reports it once."""
    if not isinstance(failure.exc_value, OSError):
        threading.__excepthook__(failure)


@contextlib.contextmanager
def _logging_to(file: Path, level: str) -> Iterator[None]:
    root = logging.getLogger()
    with file.open("a", encoding="utf-8") as stream, contextlib.redirect_stderr(stream):
        handler = logging.StreamHandler(stream)
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s: %(message)s"))
        root.addHandler(handler)
        root.setLevel(level)
        try:
            yield
        finally:
            root.removeHandler(handler)
