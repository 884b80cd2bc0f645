"""Fitting whole models. A ``Trainer`` computes features, statistics and each subspace once for all that it fits."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import or_
from typing import Self

import numpy as np

from wienervox.arrays import Array, join
from wienervox.corpus.corpus import Corpus
from wienervox.encoders.base import AnyEncoder
from wienervox.encoders.encoded import GENDERS, UNKNOWN, Encoded
from wienervox.encoders.measured import PARTS, Levels
from wienervox.errors import InputError, TrainingError
from wienervox.model.model import Model
from wienervox.model.needs import check_needs
from wienervox.progress import log, step
from wienervox.storage.work import Work, make_key
from wienervox.systems.recipes import SystemLike
from wienervox.training.calibrating import describe_cuts, score_folds, score_foreign, with_calibration, with_quality
from wienervox.training.cohorts import compacted, fit_branch
from wienervox.training.data import NONE, TrainingData, label_cuts
from wienervox.training.estimates import estimate_needs
from wienervox.training.folds import FEWEST_SPEAKERS
from wienervox.training.plan import Plan, system_names
from wienervox.training.schedule import FOREIGN_STEP
from wienervox.training.settings import TrainingSettings
from wienervox.training.stages import Stages

_LEAST_SECONDS = 30  # of speech; a UBM of less knows a few sentences, not speech
_USEFUL_MINUTES, _USEFUL_SPEAKERS = 20, 10  # the least with which we have measured a useful model


def check_training(
    corpus: Corpus,
    encoders: Sequence[AnyEncoder],
    systems: Sequence[SystemLike],
    settings: TrainingSettings,
    work: Work,
    scored_cuts: int = 0,
) -> Plan:
    """The plan for the fusion of ``systems``, if it can be carried out.

    It is refused at once if they lack labels that they need, or the room to train and then score that many cuts.
    """
    if settings.by and (unknown := [cut.id for cut in corpus.cuts if cut.speaker and not cut.gender]):
        raise InputError(
            f"Training by gender needs every speaker's gender, and {unknown[0]} has none. Add a 'gender' column."
        )
    labels, remedy = label_cuts(corpus), "Lower --gaussians, the ranks, the cohort's size or --jobs."
    plan = Plan.of(systems, encoders, labels, settings)
    estimate = partial(estimate_needs, plan, encoders, labels, settings, scored_cuts=scored_cuts)
    check_needs("This training", estimate, corpus, encoders[0].front_end, work, remedy)
    return plan


@dataclass(frozen=True, eq=False)
class Trainer:
    """Fits models on ``data``."""

    data: TrainingData
    settings: TrainingSettings
    _stages: dict[tuple[TrainingData, str], Stages] = field(default_factory=dict)
    _augmented: dict[tuple[bool, bool], TrainingData] = field(default_factory=dict)

    @classmethod
    def start(cls, corpus: Corpus, encoders: Sequence[AnyEncoder], settings: TrainingSettings, work: Work) -> Self:
        """Encode ``corpus``. Raises ``TrainingError`` if too little of it is usable."""
        data = TrainingData.load(corpus, encoders, work)
        if encoders[0].gives == "frames":
            _check_amount(data)
        return cls(data, settings)

    def _fit(self, plan: Plan, data: TrainingData, rows: Array, ubm_rows: Array) -> tuple[Model, Encoded]:
        """A model of the cuts that ``rows`` masks, and all the cuts of ``data`` under its encoders."""
        branches, used = [], []
        for name, gender in GENDERS.items():
            own = np.isin(data.labels.genders, [gender] if self.settings.by else list(GENDERS.values()))
            if (gender != UNKNOWN) != bool(self.settings.by) or not (rows & own).any():
                continue
            for recipe, encoder in plan.layout:
                parts = plan.calibrated * (PARTS if encoder is plan.layout[0][1] else 1)
                key = data, make_key("stages", encoder.key, name, rows, ubm_rows, parts)
                stages = self._stages.setdefault(
                    key, Stages(data, encoder, self.settings, rows & own, ubm_rows & own, parts)
                )
                branches.append(replace(fit_branch(recipe, stages, fused=len(plan.layout) > 1), gender=gender))
                used.append(stages)
        if not branches:
            raise TrainingError("No training cut has a gender. Add a 'gender' column, or train without --by gender.")
        used = list(dict.fromkeys(used))
        sizes = [dict(stages.chosen) for stages in used]
        model = compacted(Model(tuple(branches), None, None, data.signatures, {"sizes": sizes}))
        if plan.calibrated:
            levels = [each for each in data.encoders if isinstance(each, Levels)]
            # A network withstands the gates and noise that move the levels, so they would only hold it back.
            model = with_quality(model, levels[0] if levels and used[0].base.gives == "frames" else None)
        return model, reduce(or_, [stages.cuts for stages in used])

    def _describe(self, systems: Sequence[SystemLike], data: TrainingData) -> dict[str, object]:
        hours = round(float(self.data.cuts.seconds.sum()) / 3600, 3)
        return {
            "system": " + ".join(system_names(systems)),
            "cuts": len(self.data.labels),
            "speakers": int(self.data.labels.speakers.max()) + 1,
            "skipped_cuts": len(data.skipped),
            "copies": int((data.labels.channels != NONE).sum()),
            "settings": self.settings.model_dump(mode="json", exclude_defaults=True),
            **({"speech_hours": hours} if data.corpus.sources else data.encoders[0].describe()),
        }

    def train(self, systems: Sequence[SystemLike]) -> Model:
        """One model: a system, or the fusion of several."""
        plan = Plan.of(systems, self.data.encoders, self.data.labels, self.settings)
        if (key := (plan.channels, plan.calibrated)) not in self._augmented:
            self._augmented[key] = self.data.augmented(plan.augmentation)
        data, held = self._augmented[key], plan.held
        rows = data.labels.trainable
        if held is None:
            if plan.calibrated:
                log.warning(
                    "The model is not calibrated, so its scores are not likelihood ratios: that needs %d speakers with "
                    "two cuts or more. Add some, or run 'wienervox calibrate' later.",
                    FEWEST_SPEAKERS,
                )
            with step("fitting the model"):
                model, _ = self._fit(plan, data, rows, rows)
        else:
            ubm_rows = rows & (held.folds[data.labels.origins] == NONE) if held.shares_ubm else rows

            def without(fold: Array) -> tuple[Model, Encoded]:
                return Trainer(data, self.settings)._fit(plan, data, rows & ~fold, ubm_rows & ~fold)

            trials, (model, cuts) = score_folds(without, data, held, self.settings.seed)
            if plan.foreign:
                with step(FOREIGN_STEP):
                    rest = rows & (plan.foreign.folds[data.labels.origins] == NONE)
                    lacking = Trainer(data, self.settings)._fit(plan, data, rest, rest)
                    trials = join([trials, score_foreign(*lacking, data, plan.foreign, self.settings.seed)])
            if plan.fits > 1:
                with step("fitting the model"):
                    model, cuts = self._fit(plan, data, rows, ubm_rows)
            familiar = join([trials.plain_cuts(), describe_cuts(model, cuts, np.flatnonzero(data.labels.original))])
            model = with_calibration(model, trials, familiar, held.speaker_folds(data.labels))
        return replace(model, description=self._describe(systems, data) | model.description)


def _check_amount(data: TrainingData) -> None:
    """Refuse speech that is too little for a UBM, and say so if it is thin."""
    seconds, speakers = float(data.cuts.seconds.sum()), int(data.labels.speakers.max()) + 1
    remedy = (
        f"Give it at least {_USEFUL_MINUTES} minutes from {_USEFUL_SPEAKERS} speakers, and as much more as you have. "
        "The model 'pretrained' needs no training at all."
    )
    if seconds < _LEAST_SECONDS:
        raise TrainingError(
            f"{data.corpus.name} has {seconds:.0f} s of speech, which is too little to train on. {remedy}"
        )
    if seconds < 60 * _USEFUL_MINUTES or 0 < speakers < _USEFUL_SPEAKERS:
        log.warning(
            "%s is thin, with %.1f minutes of speech from %d labelled speakers, so the model will be weak. %s",
            *(data.corpus.name, seconds / 60, speakers, remedy),
        )
