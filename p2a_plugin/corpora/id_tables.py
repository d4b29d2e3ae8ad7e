"""speakers.txt and conditions.txt: one label for each id, typed or saved from a spreadsheet."""

import csv
import re
from collections.abc import Collection
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_text
from p2a_plugin.corpora.listing import listed_id, utterance_id


def read_id_table(path: Path, ids: Collection[str]) -> dict[str, str]:
    """Return the label of each of `ids` that the file lists. Spaces in a label become `_`.

    Titles and a header may stand above the rows. Other ids may be listed if all of `ids` are.
    """
    labels: dict[str, str] = {}
    spellings: dict[str, str] = {}
    strays = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        where, row = f"{path}, line {number}", _row(line.strip(), ids)
        if row is None:
            if labels and line.strip(' \t,;"') and not line.lstrip().startswith("#"):
                strays.append(f"{where}: {line.strip()!r} starts with no id of the corpus.")
            continue
        name, cells = row
        if len(cells) != 1:
            raise UserError(f"{where}: expected an id and one label, not {line.strip()!r}.")
        label = utterance_id(cells[0])
        if labels.setdefault(name, label) != label:
            raise UserError(f"{where}: {name} is {label} here, but {labels[name]} above.")
        if (earlier := spellings.setdefault(label.casefold(), label)) != label:
            raise UserError(f"{where}: {label} is spelt {earlier} above. Use one spelling.")
    if not labels:
        raise UserError(f"{path}: expected lines of an id, such as {min(ids)}, and its label.")
    if strays and len(labels) < len(ids):
        raise UserError(strays[0])
    return labels


def _row(line: str, ids: Collection[str]) -> tuple[str, list[str]] | None:
    """Return the id that starts a line and the filled cells after it, or None without an id."""
    line = re.sub(r"\s+#\s.*", "", line)[: csv.field_size_limit()]
    for delimiter in "\t,;|":
        first, *cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) or [""]
        if cells and (name := listed_id(first.strip())) in ids:
            return name, [cell for cell in cells if cell.strip()]
    words = line.replace('"', " ").split()
    # A file's name may hold spaces too.
    for count in range(len(words) - 1 or 1, 0, -1):
        if (name := listed_id(" ".join(words[:count]))) in ids:
            return name, [" ".join(words[count:])] if words[count:] else []
    return None
