"""Writing a table of cuts or results, which may be opened in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Sequence

from wienervox.corpus.text import PathLike
from wienervox.storage.atomic import atomic_path

FORMULA = r"'*\s*[=+@-]"  # a spreadsheet would run such a cell, so it is written with one more apostrophe


def write_table(
    path: PathLike, columns: Sequence[str], rows: Iterable[Sequence[str | float]], *, private: bool = True
) -> None:
    """Write CSV, or TSV if the name ends in ``.tsv``. Text stays text in a spreadsheet.

    Only its owner can read a file that is ``private``, as one must be that says who speaks where.

    Raises
    ------
    ResourceError
        If it cannot be written. An earlier file is then unchanged.
    """
    with (
        atomic_path(path, private=private) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        table = csv.writer(file, delimiter="\t" if temporary.suffix.lower() == ".tsv" else ",", lineterminator="\n")
        table.writerow(columns)
        table.writerows([_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def _as_text(cell: str) -> str:
    return "'" + cell if re.match(FORMULA, cell) else cell
