"""The report as one self-contained HTML page, and its tables for a notebook."""

import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from typing import TYPE_CHECKING, Any

from wienervox.report.measure_tables import leading_table, legend
from wienervox.report.results import Results
from wienervox.report.systems import READABLE_CURVES, best_few, by_family, describe
from wienervox.report.table import FEW_ERRORS, Table
from wienervox.storage.outputs import SIGNATURE

if TYPE_CHECKING:
    from wienervox.report.figures import Plot


def versions() -> dict[str, str]:
    """The versions of the software that the numbers depend on."""
    found = {}
    for package in ("wienervox", "numpy", "scipy", "numba", "polars"):
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found | {"Python": platform.python_version(), "platform": f"{platform.system()} {platform.machine()}"}


def render(template: str, **values: object) -> str:
    """Fill in a template of ``report/templates`` with ``values``, which are escaped, so that users' text stays text.

    A page extends ``base.html``, and takes from ``parts.html`` the macros for tables, plots, notes and facts.
    """
    from jinja2 import Environment, PackageLoader

    loader = PackageLoader("wienervox.report", "templates")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.globals.update(signature=SIGNATURE, few=FEW_ERRORS, flattened=_flattened)
    return environment.get_template(template).render(**values)


def render_page(results: Results, tables: Sequence[Table], plots: Sequence["Plot"]) -> str:
    """The whole report of an evaluation or a comparison. It loads nothing and runs no script."""
    systems = results.systems
    best = best_few(results, results.lists)
    described = by_family(results, systems) if set(systems) - results.outside else {}
    return render(
        "page.html",
        results=results,
        tables=tables,
        legend=legend(tables),
        plots=plots,
        leading=leading_table(results, best) if best and len(systems) > READABLE_CURVES else None,
        leading_plots=[plot.name for plot in plots if re.fullmatch(r"det-\d+", plot.name)],
        families={family: {name: describe(results, name) for name in names} for family, names in described.items()},
        sections={
            "Corpus": results.corpus,
            "Settings": results.settings,
            "Time of each stage": {stage: f"{value:,.1f} s" for stage, value in results.stage_seconds.items()},
            "Versions": versions(),
        },
    )


def render_tables(results: Results, tables: Sequence[Table]) -> str:
    """The tables and notes alone, as a fragment of HTML."""
    return render("tables.html", results=results, tables=tables, legend=legend(tables))


def _flattened(values: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        name = f"{above}{str(key).replace('_', ' ')}"
        if isinstance(value, Mapping):
            yield from _flattened(value, name + ": ")
        elif isinstance(value, list | tuple):
            yield name, ", ".join(map(str, value))
        else:
            yield name, f"{value:.6g}" if isinstance(value, float) else "none" if value is None else str(value)
