"""What `p2a predict` and `p2a say` write, and their options for it."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import write_text
from p2a_plugin.core.ownership import has_record, is_ours, purpose_of, remove, require_replaceable
from p2a_plugin.formats.simulated import MARK, is_marked
from p2a_plugin.formats.writers import WRITERS

if TYPE_CHECKING:
    from p2a_plugin.inference.articulator import Articulator, Trajectories

SIMULATED = "Simulated: the model learnt from a synthesiser, and shows no real speaker."
_POSITIONS = ".csv", ".ema", ".pos", ".tsv", ".mat", ".npy"

# An utterance's name, its columns' names, and their values [frames, columns].
type Written = tuple[str, list[str], np.ndarray]


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="stage 9's zip, its folder, a URL or a Hub id")
    parser.add_argument("--network", metavar="MODULE:CLASS", help="a user's class, if it needs one")
    parser.add_argument("--speaker", help="one of the model's speakers (default: their average)")


def add_output_options(parser: argparse.ArgumentParser, out: str | None = None) -> None:
    add = parser.add_argument
    add("--out", type=Path, default=out, required=out is None, metavar="DIR", help="for the files")
    add("--format", nargs="+", choices=[*WRITERS, "ark"], default=["csv"], help="default: csv")
    add("--condition", help="one that the model has learnt (default: a mix of all)")
    add("--measures", action="store_true", help="add the lips, palate distances and velocities")
    add("--std", action="store_true", help="add a TMDN's standard deviations")
    forms = "html", "gif", "mp4"
    add("--animate", nargs="?", const="html", choices=forms, help="also draw it (default: html)")


@dataclass(frozen=True)
class Outputs:
    args: argparse.Namespace
    model: "Articulator"
    # The names of the files of this run.
    written: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        """Refuse a recipe's folder, and a mix of simulated and real trajectories under one mark."""
        out = self.args.out
        if purpose := purpose_of(out):
            raise UserError(f"{out} belongs to a recipe, and holds {purpose}. Give another --out.")
        unmarked = self.model.simulated and not is_marked(out)
        if unmarked and (other := next(filter(_is_trajectory, out.glob("[!.]*")), None)):
            raise UserError(f"{other} is not simulated, and this model is. Give another --out.")

    def path(self, name: str) -> Path:
        """Return where an output goes, and mark the folder before a simulated one is there."""
        require_replaceable(self.args.out / name)
        if self.model.simulated and not is_marked(self.args.out):
            write_text(self.args.out / MARK, f"{SIMULATED}\n")
        self.written.add(name)
        return self.args.out / name

    @property
    def description(self) -> str:
        """A message's ending that says whose mouth the positions are in, and if it is simulated."""
        simulated = ", simulated" if self.model.simulated else ""
        if self.model.speaker:
            return f", {self.model.speaker}'s mouth{simulated}"
        count = len(self.model.speakers)
        return f", the average mouth of {count} speakers{simulated}" if count > 1 else simulated

    def write(self, name: str, result: "Trajectories") -> Written:
        """Write one utterance's own files."""
        columns = dict(zip(result.channels, result.mm.T, strict=True))
        if self.args.std:
            if result.std is None:
                raise UserError(f"{self.model.name} gives no standard deviations. A TMDN does.")
            stds = zip(result.channels, result.std.T, strict=True)
            columns |= {f"{channel}_std": std for channel, std in stds}
        columns |= result.measures() if self.args.measures else {}
        names, values = list(columns), np.column_stack(list(columns.values()))
        self._require_no_recording(name)
        for suffix, write in (WRITERS[form] for form in self.args.format if form in WRITERS):
            write(self.path(name + suffix), names, values)
        return name, names, values

    def finish(self, written: Iterable[Written]) -> int:
        """Run through `written`, write what all utterances share, and return their number."""
        names: list[str] = []
        count = 0

        def matrices() -> Iterator[tuple[str, np.ndarray]]:
            nonlocal count
            for name, columns, values in written:
                count, names[:] = count + 1, columns
                yield name, values

        if "ark" in self.args.format:
            from p2a_plugin.formats.kaldi import write_matrices

            self.path("ema.ark")
            write_matrices(self.path("ema.scp"), matrices())
        else:
            for _ in matrices():
                pass
        if count and {"ark", "npy", "praat"} & set(self.args.format):
            write_text(self.path("channels"), "".join(f"{name}\n" for name in names))
        if count and not self.model.simulated and is_ours(self.args.out / MARK):
            self._unmark()
        return count

    def animate(
        self,
        name: str,
        title: str,
        result: "Trajectories",
        audio: Path | None = None,
        reference: Path | None = None,
    ) -> None:
        if not self.args.animate:
            return
        from p2a_plugin.pages.animation.scene import Scene, read_trajectory
        from p2a_plugin.pages.animation.write import write_animation

        scene = Scene.of(
            title,
            [SIMULATED] if self.model.simulated else [],
            (result.channels, result.mm),
            result.anatomy,
            result.labels,
            (audio, vars(self.args).get("channel")),
            read_trajectory(reference) if reference and not is_ours(reference) else None,
        )
        write_animation(self.path(f"{name}.{self.args.animate}"), scene)

    def _require_no_recording(self, name: str) -> None:
        """Refuse a place beside the utterance's recording, where it would be read as the corpus."""
        for suffix in (*_POSITIONS, *map(str.upper, _POSITIONS)):
            path = self.args.out / f"{name}{suffix}"
            if has_record(path):
                require_replaceable(path)
            elif path.exists() and not is_ours(path):
                raise UserError(
                    f"{path} was not written by p2a, and a prediction in its folder could be "
                    "taken for that recording. Give another --out."
                )

    def _unmark(self) -> None:
        """Remove the mark once real predictions have replaced every simulated one."""
        held = filter(_is_trajectory, self.args.out.glob("[!.]*"))
        if earlier := next((path for path in held if path.name not in self.written), None):
            print(f"{self.args.out} stays marked {MARK}, for {earlier.name}.", file=sys.stderr)
        else:
            remove(self.args.out / MARK)


def _is_trajectory(path: Path) -> bool:
    return path.suffix.lower() in (*_POSITIONS, ".ark", ".sound")
