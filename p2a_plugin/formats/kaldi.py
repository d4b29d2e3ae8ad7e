"""Kaldi tables and archives. The only module that imports kaldiio."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from kaldiio import matio

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import cached_by_file, read_lines, replacing, write_text
from p2a_plugin.core.ownership import remove, require_replaceable

# This is Kaldi's number for its compression kOneByteAuto.
_ONE_BYTE = 5
_MATRIX_OPENINGS = (b"\0BFM", b"\0BDM", b"\0BCM", b" [")


def read_table(path: Path) -> dict[str, str]:
    """Read lines of `id value`. The value may be empty, and may hold spaces."""
    table: dict[str, str] = {}
    for line in read_lines(path):
        key, *value = line.split(maxsplit=1)
        if key in table:
            raise UserError(f"{path}: {key} is listed twice.")
        table[key] = "".join(value)
    return table


def read_optional_table(path: Path) -> dict[str, str]:
    return read_table(path) if path.exists() else {}


def write_table(path: Path, table: Mapping[str, object]) -> None:
    """Write lines of `id value`. An empty table removes the file, since Kaldi refuses those."""
    if table:
        write_text(path, "".join(f"{key} {value}\n" for key, value in table.items()))
    else:
        remove(path)


def read_matrices(scp: Path) -> dict[str, np.ndarray]:
    """Return float32 [rows, columns] by id."""
    return {key: _load(scp, key, location) for key, location in read_locations(scp).items()}


def read_matrix(scp: Path, key: str, location: str) -> np.ndarray:
    """Return float32 [rows, columns] for one line of `scp`."""
    return _load(scp, key, _relocated(location, moved_archives(scp.absolute())))


def read_locations(scp: Path) -> dict[str, str]:
    """Return `file.ark:offset` by id, with each archive that has moved at its present path."""
    moved = moved_archives(scp.absolute())
    return {key: _relocated(location, moved) for key, location in read_table(scp).items()}


def repoint(scp: Path) -> None:
    """Rewrite a moved or copied scp, so that Kaldi and ESPnet read its own archive too."""
    if moved_archives(scp.absolute()):
        write_table(scp, read_locations(scp))


@cached_by_file
def moved_archives(scp: Path) -> dict[str, Path]:
    """Return the present path of each archive that was moved or copied along with `scp`.

    That is a file of the same name in the scp's folder, with the scp's ids at the scp's offsets.
    """
    scp, namesakes = scp.resolve(), defaultdict(list)
    for ark, offsets in _offsets_by_archive(scp).items():
        parts = Path(ark).parts
        tails = (scp.parent.joinpath(*parts[start:]) for start in range(len(parts)))
        own = next((path for path in tails if scp.parent in path.parents and path.is_file()), None)
        if own is None:
            continue
        # An archive's own scp tells where it used to be. Another scp may mean another folder's.
        index = own.with_suffix(".scp")
        was_there = index == scp or not index.is_file() or ark in _offsets_by_archive(index)
        if was_there and _holds(scp, own, offsets):
            namesakes[own].append(ark)
    moved = {}
    for own, arks in namesakes.items():
        if any(Path(ark).resolve() == own.resolve() for ark in arks):
            continue
        if len(arks) > 1:
            raise UserError(f"{scp}: {own} could be {' or '.join(arks)}. Correct its paths.")
        moved[arks[0]] = own
    return moved


def _offsets_by_archive(scp: Path) -> dict[str, dict[str, int]]:
    offsets: dict[str, dict[str, int]] = defaultdict(dict)
    for key, location in read_table(scp).items():
        ark, _, offset = location.rpartition(":")
        if ark and offset.isdecimal():
            offsets[ark][key] = int(offset)
    return offsets


def _holds(scp: Path, ark: Path, offsets: Mapping[str, int]) -> bool:
    """Return whether each id stands just before its offset, as far as a cut archive goes."""
    size = ark.stat().st_size
    within = {key: offset for key, offset in offsets.items() if offset <= size}
    with ark.open("rb") as stream:
        for key, offset in within.items():
            mark = f"{key} ".encode()
            stream.seek(max(offset - len(mark), 0))
            if stream.read(len(mark)) != mark:
                return False
    if within and len(within) < len(offsets):
        # A copy that broke off is an error. A whole but shorter archive is another one.
        last = max(within, key=within.__getitem__)
        _load(scp, last, f"{ark}:{within[last]}")
    return len(within) == len(offsets) or not size


def _relocated(location: str, moved: Mapping[str, Path]) -> str:
    ark, _, offset = location.rpartition(":")
    return f"{moved[ark]}:{offset}" if ark in moved else location


def _load(scp: Path, key: str, location: str) -> np.ndarray:
    """Open the archive here, because kaldiio would run a pipe or load a pickle."""
    ark, _, offset = location.rpartition(":")
    if not (ark and offset.isdecimal()):
        raise UserError(f"{scp}: {key} must be `file.ark:offset`, not {location!r}.")
    try:
        with Path(ark).open("rb") as stream:
            stream.seek(int(offset))
            if not stream.read(4).startswith(_MATRIX_OPENINGS):
                raise ValueError("the entry is not a matrix of numbers")
            stream.seek(int(offset))
            return np.array(matio.read_kaldi(stream), np.float32, ndmin=2)
    except (MemoryError, OverflowError):
        raise UserError(f"{scp}: the header of {key} promises more than {ark} holds.") from None
    except (OSError, ValueError, AssertionError, RuntimeError, struct.error) as error:
        raise UserError(f"{scp}: cannot read {key} from {ark}: {error}") from None


def write_matrices(
    scp: Path, matrices: Iterable[tuple[str, np.ndarray]], compact: bool = False
) -> None:
    """Write `scp`, and the `.ark` beside it that it points into by its absolute path.

    A `compact` archive keeps one byte a value, in 256 steps over each matrix's range.
    """
    ark, lines = scp.resolve().with_suffix(".ark"), []
    with replacing(ark) as scratch, scratch.open("wb") as stream:
        for key, matrix in matrices:
            stream.write(f"{key} ".encode())
            lines.append(f"{key} {ark}:{stream.tell()}\n")
            matio.write_array(
                stream,
                np.ascontiguousarray(matrix, np.float32),
                compression_method=_ONE_BYTE if compact else None,
            )
        # Old offsets must never point into the new archive.
        require_replaceable(ark)
        remove(scp)
    write_text(scp, "".join(lines))
