#!/usr/bin/env python3
"""How much sooner train_tmdn.yaml reaches the validation figures of train_tmdn_paper.yaml.

Both run through stage 6. Times are whole epochs with their validations, and leave out start-up
and compilation, which a first short run pays.
"""

import argparse
import tempfile
from pathlib import Path

from p2a_plugin.bin import p2a_stage
from p2a_plugin.core.files import read_json

ROOT = Path(__file__).resolve().parents[1]


def train(folder: Path, config: str, train_args: str, tag: str = "") -> list[dict[str, float]]:
    options = [f"--recipe_dir={folder}", f"--train_config={ROOT}/conf/tuning/{config}.yaml"]
    for stage in "dump", "stats", "train":
        p2a_stage.main([stage, *options, f"--train_args={train_args}", f"--tag={tag or config}"])
    return read_json(folder / "exp" / (tag or config) / "history.json")


def seconds_until(history: list[dict[str, float]], key: str, goal: float) -> float | None:
    elapsed = 0.0
    for record in history:
        elapsed += record["seconds"]
        if record[key] <= goal:
            return elapsed
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus_dir", default=str(ROOT / "egs2/demo/p2a1/corpus"))
    parser.add_argument("--recipe_dir", type=Path, help="keep the experiments here")
    parser.add_argument("--max_minutes", default="30", help="the time budget of the paper's config")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.recipe_dir or Path(scratch)
        p2a_stage.main(["prepare", f"--recipe_dir={folder}", f"--corpus_dir={args.corpus_dir}"])
        train(folder, "train_tmdn", "--max_epoch 1", "warm_up")
        adam = train(folder, "train_tmdn", "")
        scg = train(folder, "train_tmdn_paper", f"--max_minutes {args.max_minutes}")

    whole = {"Adam": adam, "SCG": scg}
    for name, history in whole.items():
        seconds, last = sum(record["seconds"] for record in history), history[-1]
        print(
            f"{name}: {seconds:.0f} s, loss {last['valid_loss']:.3f}, "
            f"{last['valid_rmse_mm']:.3f} mm, {last['active_networks']:.0f} networks not stopped"
        )
    for key in "valid_loss", "valid_rmse_mm":
        ours, theirs = (seconds_until(history, key, scg[-1][key]) for history in (adam, scg))
        assert theirs is not None  # its own last epoch reaches it
        outcome = f"after {ours:.1f} s, ratio {theirs / ours:.0f}" if ours else "never"
        print(f"SCG's final {key}: SCG after {theirs:.0f} s, Adam {outcome}")


if __name__ == "__main__":
    main()
