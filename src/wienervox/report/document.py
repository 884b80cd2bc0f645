"""What an evaluation and a comparison share: showing themselves, and saving their page, plots and tables."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from wienervox.errors import InputError
from wienervox.report.page import render_page, render_tables
from wienervox.report.results import Results
from wienervox.report.table import Table, wrap
from wienervox.report.tables import legend
from wienervox.storage.atomic import atomic_path

if TYPE_CHECKING:
    from wienervox.report.plots import Plot

_TABLE_FORMATS = {"csv": Table.csv, "md": Table.markdown, "tex": Table.latex}
_PLOT_FORMATS = ("svg", "pdf", "png")


def check_formats(formats: Sequence[str] | str) -> list[str]:
    """The file endings of the formats asked for. Call it before long work, since it refuses unknown ones."""
    words = ",".join([formats] if isinstance(formats, str) else formats).lower().replace(",", " ").split()
    endings = [{"markdown": "md", "latex": "tex"}.get(word, word) for word in words]
    for ending in endings:
        if ending not in (*_TABLE_FORMATS, *_PLOT_FORMATS):
            raise InputError(f"{ending!r} is not a format. Choose from svg, pdf, png, csv, markdown and latex.")
    return list(dict.fromkeys(endings))


def write_text(path: str | Path, text: str) -> None:
    """Write a whole file in UTF-8, or leave it as it was."""
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


class Document(ABC):
    """Results that print as tables, show in a notebook, and save as a report."""

    _intervals_in_text = True

    def __init__(self, results: Results) -> None:
        self.results = results

    @property
    @abstractmethod
    def tables(self) -> list[Table]:
        """Every table of the report, the two main ones first."""

    @property
    def _shown(self) -> list[Table]:
        return self.tables

    @cached_property
    def plots(self) -> dict[str, "Plot"]:
        """The plots by name, such as ``det-1`` for the first list's DET curves. Each has ``save(path)``."""
        from wienervox.report.plots import plots_of

        return {plot.name: plot for plot in plots_of(self.results)}

    def write_report(self, path: str | Path) -> None:
        """Write the report as one self-contained HTML file."""
        write_text(path, render_page(self.results, self.tables, list(self.plots.values())))

    def export(self, folder: str | Path, formats: Sequence[str] | str) -> None:
        """Save each plot as ``svg``, ``pdf`` or ``png``, and each table as ``csv``, ``markdown`` or ``latex``."""
        for ending in check_formats(formats):
            if ending in _TABLE_FORMATS:
                for table in self.tables:
                    write_text(Path(folder, f"{table.name}.{ending}"), _TABLE_FORMATS[ending](table))
            else:
                for plot in self.plots.values():
                    plot.save(Path(folder, f"{plot.name}.{ending}"))

    def __repr__(self) -> str:
        tables, intervals = self._shown, self._intervals_in_text
        notes = "\n".join(map(wrap, [*legend(tables, intervals), *self.results.notes]))
        return "\n\n".join([*(table.text(intervals) for table in tables), notes]).rstrip()

    def _repr_html_(self) -> str:
        return render_tables(self.results, self._shown)
