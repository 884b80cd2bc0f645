"""Several systems' scores on several lists, as the paper's tables, a report and files."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from wienervox.arrays import Array
from wienervox.corpus.scores import join_scores, read_scores
from wienervox.corpus.text import PathLike
from wienervox.corpus.trials import Trials
from wienervox.errors import InputError
from wienervox.experiment.results_folder import ResultsFolder, list_names
from wienervox.experiment.scored import Grouping, ScoredList, choose_costs, measure_list
from wienervox.metrics.costs import Cost
from wienervox.metrics.summary import Measures
from wienervox.progress import log
from wienervox.report.document import Document
from wienervox.report.measure_tables import comparison_tables, ranking_tables
from wienervox.report.page import versions
from wienervox.report.results import POOLED, Group, Results
from wienervox.report.table import Table


class Comparison(Document):
    """The result of ``compare``. It prints as the paper's Tables 1 and 2. ``lists`` has the scores by list's name."""

    _intervals_in_text = False

    def __init__(self, results: Results, lists: Mapping[str, ScoredList]) -> None:
        super().__init__(results)
        self.lists = lists

    @cached_property
    def tables(self) -> list[Table]:
        """EER and minDCF by gender and list, the differences between systems, and the other measures."""
        return comparison_tables(self.results)

    @property
    def _shown(self) -> list[Table]:
        return ranking_tables(self.results)

    def measures(self, system: str, trials: str | None = None, gender: str = POOLED, subset: str = "") -> Measures:
        """One system's measures on one group of trials.

        Parameters
        ----------
        system
            Its name in the tables.
        trials
            The name of a list, by default the first.
        gender
            ``male``, ``female`` or ``pooled``.
        subset
            A name such as ``condition 5``. By default the whole list.

        Raises
        ------
        InputError
            If there are no such results.
        """
        wanted = trials or next(iter(self.lists)), subset, gender
        for group in self.results.groups:
            if (group.list_name, group.subset, group.gender) == wanted and system in group.measures:
                return group.measures[system]
        raise InputError(
            f"There are no results for {system!r} on {' '.join(filter(None, wanted))}. "
            f"The systems are {', '.join(self.results.systems)}, and the lists {', '.join(self.lists)}."
        )

    def as_dict(self) -> dict[str, Any]:
        """What ``results.json`` holds, apart from its list of files."""
        results = self.results
        return {
            "results": [_record(group, system) for group in results.groups for system in group.measures],
            "costs": {name: vars(cost) for name, cost in results.costs.items()},
            "notes": list(results.notes),
            "corpus": dict(results.corpus),
            "settings": dict(results.settings),
            "stage_seconds": dict(results.stage_seconds),
            "versions": versions(),
        }

    def write(
        self,
        folder: PathLike,
        formats: Sequence[str] | str = (),
        *,
        plot: Sequence[str] | str = (),
        title: str | None = None,
        force: bool = False,
    ) -> None:
        """Write ``scores/SYSTEM/LIST``, ``results.json`` and ``report.html``.

        An earlier comparison's other scores and exports in the folder are removed, unless they were edited or are
        inputs.

        Parameters
        ----------
        folder
            Where to write. It is made if it is missing.
        formats, plot, title
            The formats to save in ``export/``, and the systems and title of its plots; see ``export``.
        force
            Also replace files of another kind that are in the way. An input is never replaced.

        Raises
        ------
        InputError
            If a file is in the way. Nothing is written then.
        """
        ResultsFolder(Path(folder), formats, plot, title, self.results.inputs, force=force).write(self)


def summarize(
    lists: Sequence[ScoredList],
    corpus_summary: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    stage_seconds: Mapping[str, float] | None = None,
    notes: Sequence[str] = (),
    *,
    costs: Sequence[Cost | str | float] | str = (),
    seed: int = 0,
    outside: Iterable[str] = (),
    inputs: object = (),
) -> Comparison:
    """Measure every system on every list.

    Parameters
    ----------
    lists
        The trial lists, each with its systems' scores.
    corpus_summary, settings, stage_seconds, notes
        Facts of the run and sentences for the reader, which the report shows as they are.
    costs
        Detection costs besides the presets. The first is the main one; by default it is SRE10's.
    seed
        The seed for resampling speakers.
    outside
        The systems that are not built in, so that none is described as a built-in system of the same name.
    inputs
        The files that were read besides the lists, which no output may replace.

    Raises
    ------
    InputError
        If there are no scores, a score is not finite, or a list lacks targets or non-targets.
    """
    if not lists or not all(scored.scores for scored in lists):
        raise InputError("There is nothing to compare. Give at least one trial list, with one system's scores.")
    named_costs, primary = choose_costs(costs)
    named = dict(zip(list_names([scored.trials for scored in lists]), lists, strict=True))
    groups, all_notes = [], list(notes)
    for name, scored in named.items():
        own_groups, own_notes = measure_list(name, scored, named_costs, Grouping(), seed)
        groups += own_groups
        all_notes += own_notes
    facts = corpus_summary or {}, settings or {}, stage_seconds or {}
    read = [inputs, [scored.trials.path for scored in lists]]
    results = Results(
        "Comparison of systems", groups, named_costs, primary, all_notes, *facts, frozenset(outside), read
    )
    return Comparison(results, named)


def outside_scores(arguments: Sequence[str], lists: Sequence[Trials]) -> list[dict[str, Array]]:
    """For each list, the scores (T,) by name that ``NAME=FILE`` arguments give it. Call it before any long work.

    One file may score several lists, and a name may be repeated with a file for each. A file must score at least one
    list in full.
    """
    found: list[dict[str, Array]] = [{} for _ in lists]
    gaps: dict[tuple[str, int], str] = {}
    for argument in arguments:
        name, _, path = argument.partition("=")
        if not (name and path):
            raise InputError(f"{argument!r} does not name both a system and its scores. Write NAME=FILE.")
        file, used, errors = read_scores(path), False, []
        for index, (trials, scores) in enumerate(zip(lists, found, strict=True)):
            if name in scores:
                continue
            try:
                scores[name], used = join_scores(file, trials), True
            except InputError as error:
                errors.append(gaps.setdefault((name, index), str(error)))
        if not used:
            raise InputError(" ".join(errors) or f"Every list already has scores named {name!r}. Rename {path}'s.")
    for (name, index), message in gaps.items():
        if name not in found[index]:
            log.warning("%s gets no results on %s. %s", name, lists[index].source, message)
    return found


def _record(group: Group, system: str) -> dict[str, Any]:
    own, calibrated = group.measures[system], system in group.calibrated
    place = {"system": system, "list": group.list_name, "subset": group.subset, "gender": group.gender}
    return {
        **place,
        **own.as_dict(),
        **({} if calibrated else {"act_dcf": None, "cllr": None}),
        "calibrated": calibrated,
        "speakers": group.speakers,
        "best_system": group.best,
        "difference_from_best": own.differences(group.measures[group.best]),
    }
