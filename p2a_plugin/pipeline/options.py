"""The command line of `p2a run`, `p2a stage` and `p2a study`. usage.txt describes it."""

import argparse
import difflib
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.corpora import CORPORA

# These are options of ESPnet's other recipes and of our earlier ones, with what to use here.
_ELSEWHERE = {
    r"(asr|tts|enh|svs)_config": "Use --train_config.",
    r"(asr|tts|enh|svs)_args": "Use --train_args.",
    r"(asr|tts|enh|svs)_(tag|exp|stats_dir)|inference_tag": "Use --tag and --expdir.",
    r"inference_\w+_model": "Use --inference_model.",
    r"feats_\w+|n_fft|n_shift|n_mels|win_length": "The config's `frontend` chooses the features.",
    r"fs|audio_format": "Audio is read as it is, at any rate.",
    r"token_type|nbpe|bpe\w+": "Tokens are phones. The config's `phone_inputs` can add `units`.",
    r"lang|g2p|cleaner|srctexts": "Phones come from the corpus's labels.",
    r"use_(lm|ngram|word_lm)|(lm|ngram)_\w+": "There is no language model.",
    r"speed_perturb_factors": "The recipe does not change the speed of recordings.",
    r"m(in|ax)_wav_duration": "Leave utterances out with --exclude.",
    r"skip_stages": "Use --stage, --stop_stage and the --skip_ options.",
    r"skip_upload": "Use --skip_upload_hf.",
    r"pretrained(_model)?": "Use --train_args '--pretrained MODEL'.",
    r"max_epoch|seed|batch_size|init_param|resume": "Put it in --train_args.",
    r"side_by_side": "A study now runs several workers on each GPU. --nj sets their number.",
}


class _Parser(argparse.ArgumentParser):
    def format_help(self) -> str:
        return Path(__file__).with_name("usage.txt").read_text(encoding="utf-8")


def get_parser(prog: str) -> argparse.ArgumentParser:
    parser = _Parser(prog, "%(prog)s [--option value]... (see --help)", allow_abbrev=False)
    add = parser.add_argument
    for name, default in {"stage": 1, "stop_stage": 10, "ngpu": 0}.items():
        add(f"--{name}", type=_number, default=default)
    for name in "nj", "inference_nj":
        add(f"--{name}", type=_positive)
    add("--num_nodes", type=_positive, default=1)
    for name in "skip_data_prep skip_train skip_eval skip_packing hf_public gpu_inference".split():
        add(f"--{name}", type=_boolean, default=False)
    add("--skip_upload_hf", type=_boolean, default=True)
    for name in "corpus_dir datadir dumpdir expdir train_config inference_config study".split():
        add(f"--{name}", type=_path)
    for name in "tier url tag download_model network hf_repo corpus_licence python".split():
        add(f"--{name}")
    for name in "local_data_opts train_args inference_args train_cmd decode_cmd".split():
        add(f"--{name}", type=_words, default=())
    for name in "speakers", "exclude", "test_sets":
        add(f"--{name}", type=_names, default=())
    add("--test_speakers", type=_names)
    add("--corpus", choices=CORPORA)
    add("--overlay", type=_ranges, default=())
    add("--train_set", default="train")
    add("--valid_set", default="valid")
    add("--inference_model", default="valid.loss.best.pth")
    # The scripts pass these: the recipe's folder or the folder of all recipes, and local/data.sh.
    for name in "recipe_dir", "recipes", "data_script":
        add(f"--{name}", type=_path, help=argparse.SUPPRESS)
    return parser


def normalised(words: Sequence[str]) -> list[str]:
    """Return each option as `--snake_case=value`, so that a value may begin with a hyphen."""
    remaining, joined = iter(words), []
    for word in remaining:
        name, has_value, value = word.partition("=")
        if word.startswith("--") and word != "--help":
            if not has_value and (value := next(remaining, "\0")) == "\0":
                raise UserError(f"{word} needs a value.")
            word = f"--{name[2:].replace('-', '_')}={value}"
        joined.append(word)
    return joined


def parse(parser: argparse.ArgumentParser, words: Sequence[str]) -> argparse.Namespace:
    args, unknown = parser.parse_known_args(words := normalised(words))
    if args.local_data_opts:
        args, unknown = parser.parse_known_args([*words, *normalised(args.local_data_opts)])
    if unknown:
        name = unknown[0].partition("=")[0]
        advice = [text for key, text in _ELSEWHERE.items() if re.fullmatch(f"--({key})", name)]
        alike = difflib.get_close_matches(name[2:], vars(args), 1)
        advice += [f"Did you mean --{option}?" for option in alike] + ["See --help."]
        raise UserError(f"{name} is not an option here. {advice[0]}")
    return args


def _path(text: str) -> Path | None:
    return Path(text).expanduser() if text else None


def _words(text: str) -> tuple[str, ...]:
    return tuple(shlex.split(text))


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def _ranges(text: str) -> tuple[tuple[int, int], ...]:
    found = [re.fullmatch(r"([0-9]+)-([0-9]+)", word) for word in _names(text)]
    if not all(found):
        raise argparse.ArgumentTypeError(f"takes ranges such as '70-85 102-112', not {text!r}")
    return tuple((int(pair[1]), int(pair[2])) for pair in found if pair)


def _boolean(text: str) -> bool:
    if text not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"takes true or false, not {text!r}")
    return text == "true"


def _number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"takes a number, not {text!r}")
    return int(text)


def _positive(text: str) -> int:
    if _number(text) < 1:
        raise argparse.ArgumentTypeError(f"takes a number above 0, not {text!r}")
    return int(text)
