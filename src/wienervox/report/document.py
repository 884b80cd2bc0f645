"""What an evaluation and a comparison share: showing themselves, and saving their page, plots and tables."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from wienervox.errors import InputError
from wienervox.report.measure_tables import legend
from wienervox.report.page import render_page, render_tables
from wienervox.report.results import Results
from wienervox.report.table import FORMATS as TABLE_FORMATS
from wienervox.report.table import Table, as_bytes, wrap
from wienervox.storage.atomic import write_bytes
from wienervox.storage.outputs import check_output, refuse_inputs

if TYPE_CHECKING:
    from wienervox.report.figures import Plot

PLOT_FORMATS = ("svg", "pdf", "png")


def check_formats(formats: Sequence[str] | str) -> list[str]:
    """The file endings of the formats asked for. Call it before long work, since it refuses unknown ones."""
    words = ",".join([formats] if isinstance(formats, str) else formats).lower().replace(",", " ").split()
    endings = [{"markdown": "md", "latex": "tex"}.get(word, word) for word in words]
    for ending in endings:
        if ending not in (*TABLE_FORMATS, *PLOT_FORMATS):
            raise InputError(f"{ending!r} is not a format. Choose from svg, pdf, png, csv, markdown and latex.")
    return list(dict.fromkeys(endings))


def write_text(path: str | Path, text: str) -> None:
    """Write a whole file in UTF-8, or leave it as it was."""
    write_bytes(path, as_bytes(text))


def check_plotted(chosen: Sequence[str] | str, systems: Sequence[str]) -> list[str]:
    """The ``chosen`` systems as ``systems`` spells them, each once. Raises ``InputError`` for one that is not there."""
    spellings = {name.casefold(): name for name in systems} | {name: name for name in systems}
    found = []
    for name in [chosen] if isinstance(chosen, str) else chosen:
        if (system := spellings.get(name) or spellings.get(name.strip().casefold())) is None:
            raise InputError(f"There is no system {name!r} to plot. Choose from: {', '.join(systems)}.")
        found.append(system)
    return list(dict.fromkeys(found))


def check_export(path: Path, item: "Table | Plot", force: bool) -> None:
    """Raise ``InputError`` if, without ``force``, saving ``item`` would replace a file that is not of its kind."""
    if isinstance(item, Table):
        item.check_path(path, force)
    else:
        check_output(path, "plot", force=force)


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
        """The report's plots by name, such as ``det-1`` for the first list's DET curves. Each has ``save(path)``."""
        return self.plots_of()

    def plots_of(self, systems: Sequence[str] | str = (), title: str | None = None) -> dict[str, "Plot"]:
        """The plots by name, as in ``plots``, with your choice of systems and title.

        Parameters
        ----------
        systems
            The systems to draw. By default the DET plots show the best few, and the other plots all.
        title
            The line above the DET and Tippett plots; ``""`` for none. By default it counts the list's trials.

        Raises
        ------
        InputError
            If there are no results for one of ``systems``.

        Examples
        --------
        >>> comparison.plots_of(["default", "ivec-plda"], "Telephone calls")["det-1"].save("figure.pdf")
        """
        from wienervox.report.plots import plots_of

        chosen = check_plotted(systems, self.results.systems)
        return {plot.name: plot for plot in plots_of(self.results, chosen, title)}

    def page(self) -> str:
        """The report, as the text of one self-contained HTML page."""
        return render_page(self.results, self.tables, list(self.plots.values()))

    def write_report(self, path: str | Path, *, force: bool = False) -> None:
        """Write the report as one self-contained HTML file.

        Parameters
        ----------
        path
            The file to write.
        force
            Replace a file of another kind too. An input is never replaced.

        Raises
        ------
        InputError
            If a file that must be kept is in the way.
        """
        check_output(path, "report", self.results.inputs, force=force)
        write_text(path, self.page())

    def exports(
        self, formats: Sequence[str] | str, systems: Sequence[str] | str = (), title: str | None = None
    ) -> dict[str, "Table | Plot"]:
        """What ``export`` would save with those of its parameters, by file name. Nothing is drawn yet."""
        found: dict[str, Table | Plot] = {}
        for ending in check_formats(formats):
            items = self.tables if ending in TABLE_FORMATS else self.plots_of(systems, title).values()
            found |= {f"{item.name}.{ending}": item for item in items}
        return found

    def export(
        self,
        folder: str | Path,
        formats: Sequence[str] | str,
        *,
        systems: Sequence[str] | str = (),
        title: str | None = None,
        force: bool = False,
    ) -> None:
        """Save each plot and each table as a file of its own.

        Parameters
        ----------
        folder
            Where to save them. It is made if it is missing.
        formats
            Any of ``svg``, ``pdf`` and ``png`` for plots, and of ``csv``, ``markdown`` and ``latex`` for tables.
        systems, title
            What the plots show; see ``plots_of``.
        force
            Also replace files that are not earlier plots or tables. An input is never replaced.

        Raises
        ------
        InputError
            If a format or a system is unknown, or a file is in the way. Nothing is written then.
        """
        files = {Path(folder, name): item for name, item in self.exports(formats, systems, title).items()}
        refuse_inputs(files, self.results.inputs)
        for path, item in files.items():
            check_export(path, item, force)
        for path, item in files.items():
            write_bytes(path, item.content(path.suffix[1:]))

    def __repr__(self) -> str:
        tables, intervals = self._shown, self._intervals_in_text
        notes = "\n".join(map(wrap, [*legend(tables, intervals), *self.results.notes]))
        return "\n\n".join([*(table.text(intervals) for table in tables), notes]).rstrip()

    def _repr_html_(self) -> str:
        return render_tables(self.results, self._shown)
