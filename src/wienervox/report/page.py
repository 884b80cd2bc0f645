"""The report as one self-contained HTML page, and its tables for a notebook."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from typing import TYPE_CHECKING, Any

from wienervox.report.results import Results
from wienervox.report.table import FEW_ERRORS, Table
from wienervox.report.tables import legend

if TYPE_CHECKING:
    from wienervox.report.plots import Plot


def versions() -> dict[str, str]:
    """The versions of the software that the numbers depend on."""
    found = {}
    for package in ("wienervox", "numpy", "scipy", "numba", "polars"):
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found | {"Python": platform.python_version(), "platform": f"{platform.system()} {platform.machine()}"}


def render_page(results: Results, tables: Sequence[Table], plots: Sequence["Plot"]) -> str:
    """The whole report. It loads nothing and runs no script."""
    seconds = {stage: f"{value:,.1f} s" for stage, value in results.stage_seconds.items()}
    facts = {
        "Corpus": results.corpus,
        "Settings": results.settings,
        "Time of each stage": seconds,
        "Versions": versions(),
    }
    return _render(
        "page.html",
        results,
        tables,
        plots=plots,
        facts={heading: list(_flattened(values)) for heading, values in facts.items() if values},
    )


def render_tables(results: Results, tables: Sequence[Table]) -> str:
    """The tables and notes alone, as a fragment of HTML."""
    return _render("tables.html", results, tables)


def _render(template: str, results: Results, tables: Sequence[Table], **more: object) -> str:
    from jinja2 import Environment, PackageLoader

    loader = PackageLoader("wienervox.report", "templates")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page = environment.get_template(template)
    return page.render(results=results, tables=tables, legend=legend(tables), few=FEW_ERRORS, **more)


def _flattened(values: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        name = f"{above}{str(key).replace('_', ' ')}"
        if isinstance(value, Mapping):
            yield from _flattened(value, name + ": ")
        elif isinstance(value, list | tuple):
            yield name, ", ".join(map(str, value))
        else:
            yield name, f"{value:.6g}" if isinstance(value, float) else "none" if value is None else str(value)
