"""What `p2a predict` and `p2a say` write, and their options for it."""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_lines, write_text
from p2a_plugin.formats.simulated import MARK, is_marked
from p2a_plugin.formats.writers import WRITERS

if TYPE_CHECKING:
    from p2a_plugin.inference.articulator import Articulator, Trajectories

SIMULATED = "Simulated: the model learnt from a synthesiser, and shows no real speaker."
_LEDGER = ".p2a_written"

# An utterance's name, its columns' names, and their values [frames, columns].
type Written = tuple[str, list[str], np.ndarray]


def add_output_options(parser: argparse.ArgumentParser, out: str | None = None) -> None:
    add = parser.add_argument
    add("--out", type=Path, default=out, required=out is None, metavar="DIR", help="for the files")
    add("--format", nargs="+", choices=[*WRITERS, "ark"], default=["csv"], help="default: csv")
    add("--measures", action="store_true", help="add the lips, palate distances and velocities")
    add("--std", action="store_true", help="add a TMDN's standard deviations")
    forms = "html", "gif", "mp4"
    add("--animate", nargs="?", const="html", choices=forms, help="also draw it (default: html)")


@dataclass(frozen=True)
class Outputs:
    args: argparse.Namespace
    model: "Articulator"

    def claim(self, name: str) -> Path:
        """A path to write. Recordings have the same names as predictions, and must not be lost."""
        path = self.args.out / name
        if name not in self._ours:
            if path.exists():
                raise UserError(f"{path} exists, and p2a did not write it. Give another --out.")
            self.args.out.mkdir(parents=True, exist_ok=True)
            with (self.args.out / _LEDGER).open("a", encoding="utf-8") as ledger:
                ledger.write(f"{name}\n")
            self._ours.add(name)
        return path

    def write(self, name: str, result: "Trajectories") -> Written:
        """Write one utterance's own files."""
        columns = dict(zip(result.channels, result.mm.T, strict=True))
        if self.args.std and result.std is None:
            raise UserError(f"{self.model.name} gives no standard deviations. A TMDN does.")
        if self.args.std and result.std is not None:
            columns |= {
                f"{n}_std": std for n, std in zip(result.channels, result.std.T, strict=True)
            }
        columns |= result.measures() if self.args.measures else {}
        names, values = list(columns), np.column_stack(list(columns.values()))
        for suffix, write in (WRITERS[each] for each in self.args.format if each in WRITERS):
            write(self.claim(name + suffix), names, values)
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

            self.claim("ema.ark")
            write_matrices(self.claim("ema.scp"), matrices())
        else:
            for _ in matrices():
                pass
        if count and {"ark", "npy", "praat"} & set(self.args.format):
            write_text(self.claim("channels"), "".join(f"{name}\n" for name in names))
        if count and self.model.simulated and not is_marked(self.args.out):
            write_text(self.claim(MARK), f"{SIMULATED}\n")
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

        ours = (
            reference and reference.parent.samefile(self.args.out) and reference.name in self._ours
        )
        scene = Scene.of(
            title,
            [SIMULATED] * self.model.simulated,
            (result.channels, result.mm),
            result.anatomy,
            result.labels,
            (audio, vars(self.args).get("channel")),
            read_trajectory(reference) if reference and not ours else None,
        )
        write_animation(self.claim(f"{name}.{self.args.animate}"), scene)

    @cached_property
    def _ours(self) -> set[str]:
        ledger = self.args.out / _LEDGER
        return set(read_lines(ledger)) if ledger.exists() else set()
