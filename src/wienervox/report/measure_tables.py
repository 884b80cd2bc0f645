"""The tables of a report."""

import re
from collections.abc import Iterable, Sequence

from wienervox.metrics.summary import MIN_ERRORS, Measures
from wienervox.report.results import Group, Results
from wienervox.report.table import FEW_ERRORS, Cell, Table

_Rows = list[tuple[str, list[Cell]]]
_ABSENT = Cell("")
_BITS = "Bits minCllr"
# The names that a comparison's tables can have, each with the text that marks such a table in CSV.
_LANDMARKS = {
    r"(eer|min-dcf)(-subset-\d+)?": Table.landmark,
    "differences": ", less ",
    r"(measures|calibration)-\d+": _BITS,
}


def comparison_landmark(name: str) -> str:
    """The ``landmark`` of a comparison's table of that ``name``, or '' if no such table can have the name."""
    return next((landmark for pattern, landmark in _LANDMARKS.items() if re.fullmatch(pattern, name)), "")


def _digits(measure: str) -> str:
    return ".2f" if measure == "eer" else ".3f"


def _cell(measures: Measures, measure: str, strong: bool = False) -> Cell:
    form, ends = _digits(measure), measures.interval(measure)
    interval = (format(ends[0], form), format(ends[1], form)) if ends else None
    return Cell(format(measures.value(measure), form), interval, measures.too_few_errors(measure), strong)


def _counts(groups: Sequence[Group]) -> _Rows:
    rows = [
        (label, [Cell(f"{group.counts[index]:,}") for group in groups])
        for index, label in enumerate(("Target trials", "Non-target trials"))
    ]
    if any(group.speakers for group in groups):
        rows.append(("Speakers", [Cell(f"{group.speakers:,}") if group.speakers else _ABSENT for group in groups]))
    return rows


def _measure_label(results: Results, measure: str) -> str:
    return "EER in percent, interpolated" if measure == "eer" else f"Normalized minDCF, {results.cost_label(measure)}"


def ranking_tables(results: Results) -> list[Table]:
    """The paper's Tables 1 and 2: systems by gender and list. Each subset, such as a NIST condition, has its own."""
    tables = []
    for number, subset in enumerate(dict.fromkeys(group.subset for group in results.groups)):
        groups = [group for group in results.groups if group.subset == subset]
        for measure in ("eer", results.primary):
            lowest = [min(measures.value(measure) for measures in group.measures.values()) for group in groups]
            rows = [
                (
                    system,
                    [
                        _cell(own, measure, own.value(measure) == low)
                        if (own := group.measures.get(system))
                        else _ABSENT
                        for group, low in zip(groups, lowest, strict=True)
                    ],
                )
                for system in results.systems
            ]
            name = ("eer" if measure == "eer" else "min-dcf") + (f"-subset-{number}" if subset else "")
            caption = _measure_label(results, measure) + (f", on {subset}" if subset else "")
            columns = [(group.list_name, group.gender) for group in groups]
            tables.append(Table(name, caption, "System", columns, rows, _counts(groups)))
    return tables


def difference_table(results: Results) -> Table:
    """Each system less the one with the lowest EER on each list. Bold marks an interval that excludes zero."""

    def cell(group: Group, system: str, measure: str) -> Cell:
        if system not in group.measures:
            return _ABSENT
        if system == group.best:
            return Cell("0")
        value, ends = group.measures[system].difference(group.measures[group.best], measure)
        form = "+" + _digits(measure)
        interval = (format(ends[0], form), format(ends[1], form)) if ends else None
        return Cell(format(value, form), interval, strong=ends is not None and ends[0] * ends[1] > 0)

    measures = {"eer": "EER", results.primary: "minDCF"}
    columns = [(f"{group.list_name}, less {group.best}", own) for group in results.lists for own in measures.values()]
    rows = [
        (system, [cell(group, system, measure) for group in results.lists for measure in measures])
        for system in results.systems
    ]
    caption = (
        "Difference from the system with the lowest EER: points of EER, and minDCF at "
        f"{results.cost_label(results.primary)}"
    )
    return Table("differences", caption, "System", columns, rows, landmark=comparison_landmark("differences"))


def measure_table(results: Results, columns: Sequence[tuple[Group, str]], name: str = "measures") -> Table:
    """Every measure as a row, for each group and system in ``columns``. Only calibrated scores get actDCF and Cllr."""
    found = [group.measures[system] for group, system in columns]
    calibrated = [system in group.calibrated for group, system in columns]

    def as_ratios(values: Iterable[float]) -> list[Cell]:
        return [Cell(f"{value:.3f}") if shown else _ABSENT for value, shown in zip(values, calibrated, strict=True)]

    rows: _Rows = [
        ("EER %, interpolated", [_cell(own, "eer") for own in found]),
        ("EER %, convex hull", [Cell(f"{own.eer_rocch:.2f}") for own in found]),
        *((f"minDCF {results.cost_label(cost)}", [_cell(own, cost) for own in found]) for cost in results.costs),
        ("minCllr", [Cell(f"{own.min_cllr:.3f}") for own in found]),
    ]
    if any(calibrated):
        for cost in results.costs:
            rows.append((f"actDCF {results.cost_label(cost)}", as_ratios(own.act_dcf[cost] for own in found)))
        rows.append(("Cllr", as_ratios(own.cllr for own in found)))
    several = len(results.systems) > 1
    headings = [(group.label, system) if several else ("", group.label) for group, system in columns]
    caption = f"Measures on {columns[0][0].list_name}; costs are normalized"
    return Table(name, caption, "Measure", headings, rows, _counts([group for group, _ in columns]))


def group_table(results: Results, groups: Sequence[Group], system: str, name: str = "groups") -> Table:
    """One system's main measures, with a row for each group."""
    calibrated = system in groups[0].calibrated
    headings = ["Targets", "Non-targets", "EER %", "minDCF", "minCllr", *(["actDCF", "Cllr"] if calibrated else [])]
    rows = []
    for group in groups:
        own = group.measures[system]
        others = [own.min_cllr, *([own.act_dcf[results.primary], own.cllr] if calibrated else [])]
        cells = [*(Cell(f"{count:,}") for count in group.counts), _cell(own, "eer"), _cell(own, results.primary)]
        rows.append((group.label, [*cells, *(Cell(f"{value:.3f}") for value in others)]))
    caption = f"{system} by group; EER is interpolated, and DCF is at {results.cost_label(results.primary)}"
    return Table(name, caption, "Group", [("", heading) for heading in headings], rows, landmark="Non-targets,EER %")


def cost_tables(results: Results, group: Group, number: int) -> list[Table]:
    """The measures that the rankings leave out, with a row for each system; calibrated scores get a second table."""
    targets, nontargets = group.counts
    caption = f"on {group.list_name} ({targets:,} targets, {nontargets:,} non-targets). Costs: "
    caption += "; ".join(map(results.cost_label, results.costs))
    columns = [("EER %", "convex hull"), *(("minDCF", cost) for cost in results.costs), ("Bits", "minCllr")]
    rows = [
        (
            system,
            [Cell(f"{own.eer_rocch:.2f}"), *(_cell(own, cost) for cost in results.costs), Cell(f"{own.min_cllr:.3f}")],
        )
        for system, own in group.measures.items()
    ]
    tables = [Table(f"measures-{number}", f"Other measures {caption}", "System", columns, rows, landmark=_BITS)]
    if group.calibrated:
        columns = [*(("actDCF", cost) for cost in results.costs), ("Bits", "Cllr"), ("Bits", "minCllr")]
        rows = [
            (system, [Cell(f"{value:.3f}") for value in (*own.act_dcf.values(), own.cllr, own.min_cllr)])
            for system, own in group.measures.items()
            if system in group.calibrated
        ]
        tables.append(
            Table(f"calibration-{number}", f"Calibrated scores {caption}", "System", columns, rows, landmark=_BITS)
        )
    return tables


def evaluation_tables(results: Results) -> list[Table]:
    """The tables for one list: all measures, the groups of each system, and the difference between systems."""
    [whole] = results.lists
    tables = [measure_table(results, [(whole, system) for system in whole.measures])]
    if parts := [group for group in results.groups if group is not whole]:
        tables += [group_table(results, parts, system, f"groups-{n}") for n, system in enumerate(whole.measures, 1)]
    return tables + ([difference_table(results)] if len(whole.measures) > 1 else [])


def leading_table(results: Results, systems: Sequence[str]) -> Table:
    """The EER and the main minDCF of a few ``systems`` on all the trials of each list, for the top of a page."""
    measures = {"eer": "EER %", results.primary: f"minDCF {results.primary}"}
    columns = [(group.list_name, heading) for group in results.lists for heading in measures.values()]
    rows = [
        (system, [_cell(group.measures[system], measure) for group in results.lists for measure in measures])
        for system in systems
    ]
    caption = f"The best {len(systems)} of {len(results.systems)} systems by EER, counting a system's variants as one"
    return Table("best", caption, "System", columns, rows)


def comparison_tables(results: Results) -> list[Table]:
    """The rankings, the differences and the other measures of each list."""
    differences = [difference_table(results)] if len(results.systems) > 1 else []
    others = [table for n, group in enumerate(results.lists, 1) for table in cost_tables(results, group, n)]
    return [*ranking_tables(results), *differences, *others]


def legend(tables: Sequence[Table], intervals: bool = True) -> list[str]:
    """What the marks in these tables mean."""
    cells = [cell for table in tables for _, row in table.rows for cell in row]
    lines = []
    if intervals and any(cell.interval for cell in cells):
        lines.append("Brackets hold 95% intervals, from resampling speakers; those of differences are paired.")
    if any(cell.few for cell in cells):
        lines.append(
            f"{FEW_ERRORS} Too few trials for this operating point: under {MIN_ERRORS} misses or false alarms."
        )
    return lines
