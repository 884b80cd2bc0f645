"""Evaluating anyone's scores."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl

from wienervox.arrays import Array
from wienervox.corpus.enrollment import read_enrollment
from wienervox.corpus.scores import ScoreFile, join_scores, read_scores, refuse_repeats
from wienervox.corpus.text import PathLike
from wienervox.corpus.trials import Trials, as_targets, read_trials
from wienervox.errors import InputError
from wienervox.experiment.scored import Grouping, ScoredList, TrialSpeakers, choose_costs, find_speakers, measure_list
from wienervox.metrics.costs import Cost
from wienervox.progress import record_stages, stage
from wienervox.report.document import Document
from wienervox.report.measure_tables import evaluation_tables
from wienervox.report.results import Group, Results
from wienervox.report.table import Table

if TYPE_CHECKING:
    from wienervox.corpus.corpus import Corpus


class Evaluation(Document):
    """The result of ``evaluate``. Print it, or read ``eer``, ``min_dcf["sre10"]`` and the others; see ``Measures``."""

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        [self._whole] = results.lists
        self._system = results.systems[0]
        self.measures = own = self._whole.measures[self._system]
        self.calibrated = self._system in self._whole.calibrated
        self.targets, self.nontargets = own.targets, own.nontargets
        self.eer, self.eer_rocch, self.min_dcf, self.min_cllr = own.eer, own.eer_rocch, own.min_dcf, own.min_cllr
        self.act_dcf, self.cllr = own.act_dcf, own.cllr
        self.groups = {
            group.label: group.measures[self._system] for group in results.groups if group is not self._whole
        }

    @cached_property
    def tables(self) -> list[Table]:
        """All measures, then the groups and the difference from other scores, where there are any."""
        return evaluation_tables(self.results)

    def as_dict(self) -> dict[str, Any]:
        """What ``wienervox evaluate --json`` prints."""
        found = self.measures.as_dict() | {
            "calibrated": self.calibrated,
            "speakers": self._whole.speakers,
            "costs": {name: vars(cost) for name, cost in self.results.costs.items()},
            "groups": {label: measures.as_dict() for label, measures in self.groups.items()},
            "notes": list(self.results.notes),
        }
        others = {
            system: other.as_dict() | {"difference": self.measures.differences(other)}
            for system, other in self._whole.measures.items()
            if system != self._system
        }
        if others:
            found["against"] = next(iter(others.values()))
        if len(others) > 1:
            found["against_each"] = others
        return found


def evaluate(
    scores: PathLike | Sequence[float] | Array,
    trials: PathLike | Trials | Sequence[bool] | Array | None = None,
    corpus: "PathLike | Corpus | None" = None,
    *,
    enroll: Sequence[PathLike] | PathLike = (),
    speakers: tuple[Sequence[object] | Array, Sequence[object] | Array] | None = None,
    against: PathLike | Sequence[PathLike] | Sequence[float] | Array | None = None,
    calibrated: bool = False,
    costs: Sequence[Cost | str | float] | str = (),
    where: Sequence[str] | str = (),
    by: Sequence[str] | str = (),
    equalize: Sequence[str] | str = (),
    weight: str | Sequence[float] | Array | None = None,
    seed: int = 0,
) -> Evaluation:
    """Measure any system's scores on T trials.

    Parameters
    ----------
    scores
        A score file, or an array (T,).
    trials
        A key, or labels (T,). A score file that has labels needs none.
    corpus, enroll
        The corpus that was scored, whose speakers and genders give intervals and results by gender. If the key has no
        labels, they come from the corpus and these enrollment lists.
    speakers
        In place of a corpus, the speakers of the models (T,) and of the tests (T,).
    against
        Another system's scores, or a list of several systems' files, for paired differences.
    calibrated
        All the scores are natural-log likelihood ratios. Files in which wienervox wrote ratios say so themselves.
    costs
        Detection costs besides the presets. The first is the main one.
    where
        Count only the trials that meet these conditions on the key's columns, such as ``condition5=Y``.
    by
        Columns of the key, each of whose values is also reported apart.
    equalize
        Columns of the key. Every partition that they make together gets the same weight, as in NIST's primary cost.
    weight
        A column of the key, or an array (T,), with each trial's weight.
    seed
        The seed for resampling speakers.

    Raises
    ------
    InputError
        If a file cannot be read, a trial has no score, or there are no targets or no non-targets.

    Examples
    --------
    >>> evaluate([2.0, 0.5, 1.0, -1.0], [True, True, False, False]).eer
    50.0
    """
    several = isinstance(against, list | tuple) and all(map(_is_path, against))
    sources: list[Any] = [
        scores,
        *(cast(Sequence[PathLike], against) if several else [] if against is None else [against]),
    ]
    named_costs, primary = choose_costs(costs)
    where, by, equalize = ([names] if isinstance(names, str) else list(names) for names in (where, by, equalize))
    if equalize and weight is not None:
        raise InputError("Trials can be weighted by a column or equalized, not both. Leave one of them out.")
    with record_stages() as seconds:
        with stage("Reading"):
            given = [_open(source) for source in sources]
            key = _key(trials, given[0])
            in_order = weight is not None and not isinstance(weight, str), speakers is not None
            if where and (any(in_order) or not all(isinstance(source, ScoreFile) for source in given)):
                raise InputError("'where' selects from files. With arrays, pass only the trials that you want.")
            if weight is not None and not isinstance(weight, str):
                key = replace(
                    key, frame=key.frame.with_columns(weight=_per_trial(weight, key, "weights").cast(pl.Float64))
                )
                weight = "weight"
            chosen = key.where(where)
            systems = dict(zip(_names(sources), (_scores_of(one, key, chosen) for one in given), strict=True))
            ratios = {
                name for name, one in zip(systems, given, strict=True) if calibrated or getattr(one, "llr", False)
            }
            del given
            cuts = None if corpus is None or speakers is not None else _read_corpus(corpus, key)
            people = _speakers(chosen, cuts, enroll, speakers)
        with stage("Measuring"):
            scored = ScoredList(chosen, systems, people, ratios)
            groups, notes = measure_list(chosen.name, scored, named_costs, Grouping(by, equalize, weight), seed)
    settings = {
        "scores": ", ".join(systems),
        "trials": key.name,
        "where": where,
        "equalize": equalize,
        "weight": weight,
    }
    used = {name: value for name, value in settings.items() if value}
    notes = _notes(groups, used) + notes
    title = f"Evaluation of {' and '.join(systems)}"
    inputs = [*filter(_is_path, [*sources, corpus]), key.path, cuts, enroll]
    facts = used | {"seed": seed}
    return Evaluation(
        Results(title, groups, named_costs, primary, notes, {}, facts, seconds, frozenset(systems), inputs)
    )


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _open(source: Any) -> ScoreFile | Array:
    return read_scores(source) if _is_path(source) else np.asarray(source)


def _names(sources: Sequence[Any]) -> list[str]:
    """Short names for the systems: the parts of their files' paths in which they differ."""
    if len(sources) == 1 or not all(map(_is_path, sources)):
        usual = ["scores", "the other scores"]
        names = [Path(one).name if _is_path(one) else usual[index] for index, one in enumerate(sources)]
    else:
        paths = [Path(source).absolute() for source in sources]
        if len({path.name for path in paths}) == 1 and len(set(paths)) > 1:  # as in compare's scores/SYSTEM/LIST
            paths = [path.parent for path in paths]
        common = os.path.commonpath([path.parent for path in paths])
        names = [str(path.relative_to(common)) for path in paths]
    return [name + " again" * names[:index].count(name) for index, name in enumerate(names)]


def _key(trials: Any, scores: ScoreFile | Array) -> Trials:
    if trials is None:
        if not isinstance(scores, ScoreFile):
            raise InputError("An array of scores needs its labels. Call evaluate(scores, labels).")
        refuse_repeats(scores)
        return scores.rows
    if isinstance(trials, Trials):
        return trials
    if _is_path(trials):
        return read_trials(trials, compact=True)
    if isinstance(scores, ScoreFile):
        raise InputError(f"{scores.rows.source} is joined to its labels by id. Give a key, or the scores as an array.")
    return Trials("the labels", None, pl.DataFrame({"target": as_targets(trials)}).with_row_index("line", 1))


def _scores_of(source: ScoreFile | Array, key: Trials, chosen: Trials) -> Array:
    if not isinstance(source, ScoreFile):
        return source
    if source.rows is not key:
        return join_scores(source, chosen)
    return source.scores if chosen is key else source.scores[key.frame["line"].search_sorted(chosen.frame["line"])]


def _per_trial(values: Sequence[object] | Array, key: Trials, what: str) -> pl.Series:
    if len(values) != len(key):
        raise InputError(f"There are {len(values):,} {what} for {len(key):,} trials. Give one for each trial.")
    return pl.Series(values, strict=False)


def _read_corpus(corpus: "PathLike | Corpus", key: Trials) -> "Corpus":
    if not key.has_ids:
        raise InputError(f"{key.source} has no model and test ids to look up in the corpus. Leave the corpus out.")
    from wienervox.corpus.reader import read_corpus

    return read_corpus(corpus)


def _speakers(
    key: Trials, cuts: "Corpus | None", enroll: Sequence[PathLike] | PathLike, speakers: Any
) -> TrialSpeakers | None:
    if speakers is not None:
        names = pl.concat([_per_trial(side, key, "speakers").cast(pl.String) for side in speakers])
        numbers = (names.rank("dense").cast(pl.Int32) - 1).fill_null(-1).to_numpy()
        return TrialSpeakers(numbers[: len(key)], numbers[len(key) :], np.full(len(key), -1))
    if cuts is None:
        return None
    found = find_speakers(key, cuts, read_enrollment(enroll))
    if (found.test < 0).all():
        raise InputError(
            f"{cuts.name} names no speaker for any test of {key.source}, such as {key.frame['test'][0]!r}. "
            "Give the labelled corpus that was scored."
        )
    return found


def _notes(groups: Sequence[Group], settings: dict[str, Any]) -> list[str]:
    notes = []
    if "where" in settings:
        notes.append(f"Only trials with {' and '.join(settings['where'])} are counted.")
    if "equalize" in settings:
        notes.append(f"Each partition by {', '.join(settings['equalize'])} has the same weight.")
    if "weight" in settings:
        notes.append(f"Trials are weighted by '{settings['weight']}'.")
    if not groups[0].calibrated:
        notes.append(
            "actDCF and Cllr mean something only for natural-log likelihood ratios. "
            "If these scores are such, add --calibrated to show them."
        )
    return notes
