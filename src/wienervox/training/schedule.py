"""The steps of a training or a calibration, each with the time that it should take, for ``progress.steps``.

Only the ratios of the times count, since a job measures its own pace. They are rough milliseconds of one core for a
cut of about 13 s, from the stages of a training on seven hours of speech.
"""

from collections.abc import Sequence

from wienervox.corpus.corpus import Corpus
from wienervox.encoders.base import AnyEncoder
from wienervox.encoders.vectors import Embeddings
from wienervox.progress import Step
from wienervox.training.data import NONE, Augmentation
from wienervox.training.folds import HeldOut
from wienervox.training.plan import Plan

_DECODING, _FRONT_END, _NETWORK = 2.5, 1.0, 80.0
_CHANNEL = 6.0  # to simulate one
_AUGMENTED_LENGTH = 0.55  # as a share of a whole cut's
_STATISTICS = 0.35  # a UBM and its statistics
_SUBSPACES = {"speaker": 0.3, "channel": 0.2, "total": 3.0}
_BACK_END = 0.07
_HELD_OUT_SCORING, _CALIBRATION = 0.8, 1.1
_SCORING = 0.5  # an evaluation's trials, by the cut
FOREIGN_STEP = "calibration without one corpus"


def fold_name(fold: int, count: int) -> str:
    """The name of the step that fits and scores a calibration ``fold``, which counts from 0."""
    return f"calibration fold {fold + 1} of {count}"


def _encoding(encoders: Sequence[AnyEncoder]) -> float:
    return _DECODING + sum(_NETWORK if isinstance(each, Embeddings) else _FRONT_END for each in encoders)


def reading_steps(corpus: Corpus, encoders: Sequence[AnyEncoder]) -> list[Step]:
    """The pass of ``encoders`` over ``corpus``. A corpus of embeddings needs none."""
    return [("features", len(corpus) * _encoding(encoders))] if corpus.sources else []


def _augmenting_steps(corpus: Corpus, encoders: Sequence[AnyEncoder], augmentation: Augmentation) -> list[Step]:
    if not (corpus.sources and len(augmentation)):
        return []
    through_channels = int((augmentation.channels != NONE).sum())
    return [("augmentation", len(augmentation) * _AUGMENTED_LENGTH * _encoding(encoders) + through_channels * _CHANNEL)]


def _fold_steps(held: HeldOut | None, time: float) -> list[Step]:
    return [] if held is None else [(fold_name(fold, held.fold_count), time) for fold in range(held.fold_count)]


def fitting_steps(
    plan: Plan, corpus: Corpus, encoders: Sequence[AnyEncoder], fitted: set[tuple[str, str]] | None = None
) -> list[Step]:
    """What ``Trainer.train`` does for ``plan``, once the features of ``corpus`` are there.

    Parameters
    ----------
    fitted
        The parts, as (encoder's key, name), that earlier models of the same trainer have paid for. It is updated.
    """
    parts = {
        (encoder.key, name): time
        for recipe, encoder in plan.layout
        if encoder.gives == "frames"
        for name, time in [("statistics", _STATISTICS), *((name, _SUBSPACES[name]) for name in recipe.subspaces)]
    }
    if fitted is not None and plan.held is None:  # a calibrated model shares no parts with others
        parts = {part: time for part, time in parts.items() if part not in fitted}
        fitted |= set(parts)
    cuts = len(corpus) + len(plan.augmentation)
    fit = cuts * (sum(parts.values()) + _BACK_END * len(plan.layout))
    return [
        *_augmenting_steps(corpus, encoders, plan.augmentation),
        *_fold_steps(plan.held, fit + cuts * _HELD_OUT_SCORING),
        *[(FOREIGN_STEP, fit)] * (plan.foreign is not None),
        *[("fitting the model", fit)] * (plan.held is None or plan.fits > 1),
        *[("calibration", cuts * _CALIBRATION)] * (plan.held is not None),
    ]


def system_step(name: str, fitting: Sequence[Step], scored_cuts: int) -> Step:
    """One row of a comparison: all of its ``fitting`` steps, and the scoring of that many cuts."""
    return name, sum(time for _, time in fitting) + scored_cuts * _SCORING


def recalibration_steps(
    corpus: Corpus, encoders: Sequence[AnyEncoder], held: HeldOut | None, augmentation: Augmentation
) -> list[Step]:
    """What ``recalibrate`` does on ``corpus``, for a model whose ``encoders`` start from the audio."""
    cuts = len(corpus) + len(augmentation)
    return [
        *reading_steps(corpus, encoders),
        *_augmenting_steps(corpus, encoders, augmentation),
        ("statistics", cuts * _STATISTICS * len(encoders)),
        *_fold_steps(held, cuts * _HELD_OUT_SCORING),
        ("calibration", cuts * _CALIBRATION),
    ]


def adaptation_steps(corpus: Corpus, encoders: Sequence[AnyEncoder], most_stretches: int) -> list[Step]:
    """What ``adapt`` does. It encodes at most that many stretches twice: whole, and in halves."""
    stretches = min(len(corpus), most_stretches)
    return [
        *reading_steps(corpus, encoders),
        ("stretches of speech", 2 * stretches * _encoding(encoders)),
        ("calibration", stretches * (_HELD_OUT_SCORING + _CALIBRATION)),
    ]
