"""Quality measures: what calibration allows for besides a trial's scores. B models or tests, T trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from wienervox.arrays import Array, Batch, Rows, unit_length
from wienervox.encoders.base import AnyEncoder
from wienervox.encoders.encoded import Encoded
from wienervox.encoders.measured import Levels
from wienervox.encoders.spectrum import FRAME_RATE
from wienervox.model.branch import AnyBranch, Normalized
from wienervox.model.groups import Groups
from wienervox.scoring.familiarity import Familiarity
from wienervox.scoring.guarded import TrialMeasures
from wienervox.scoring.pairs import paired_dots


@dataclass(frozen=True, eq=False)
class TrialScores(Rows):
    """What the branches say of T trials: ``scores``, ``part_scores`` and ``agreement``, as in ``TrialMeasures``."""

    scores: Array
    part_scores: Array
    agreement: Array

    @classmethod
    def of_wholes(cls, scores: Array) -> Self:
        """Only the branches' ``scores`` (T, J), as for tests of one part."""
        return cls(scores, scores[:, :1], scores[:, :0])


class Quality(Protocol):
    """How a model measures its models, its tests and their trials for its calibration."""

    @property
    def encoders(self) -> Sequence[AnyEncoder]:
        """Those that it needs beside the branches'."""

    def of_side(
        self, branches: Sequence[AnyBranch], cuts: Encoded, groups: Groups, rows: Sequence[Normalized[Batch]]
    ) -> Rows:
        """The measures of the ``groups`` of ``cuts``, of which the model's ``branches`` have made those ``rows``."""

    def of_trials(self, scored: TrialScores, models: Any, tests: Any, model_rows: Array, test_rows: Array) -> Rows:
        """What the calibration takes, from the trials' scores and what ``of_side`` gave for their two sides."""


@dataclass(frozen=True, eq=False)
class Described(Rows):
    """What is known of the audio of B models or tests. A model of several cuts has their mean descriptors.

    Attributes
    ----------
    seconds, cuts, narrow
        (B,): the speech, the number of cuts, and whether any has a narrower band than the model hears.
    own_likeness
        (B, 2), as in ``TrialMeasures``.
    colours
        (B, K), as ``Levels`` measures them. K is 0 for a model without that.
    descriptors
        An array (B, K) for each of the model's views.
    """

    seconds: Array
    cuts: Array
    narrow: Array
    own_likeness: Array
    colours: Array
    descriptors: tuple[Array, ...]


@dataclass(frozen=True, eq=False)
class SideQuality(Rows):
    """B models or tests. The dot product of two rows of a view's ``channels`` is the mean cosine of their offsets."""

    described: Described
    channels: tuple[Array, ...]


@dataclass(frozen=True, eq=False)
class Pairs(Rows):
    """T trials, with all that is measured of them before it is known what audio is familiar."""

    scored: TrialScores
    models: Described
    tests: Described
    channel_likeness: tuple[Array, ...]


@dataclass(frozen=True, eq=False)
class AudioQuality:
    """The ``Quality`` that ``GuardedCalibration`` takes.

    A model has one *view* of its audio, through all its branches. If it fuses a network with weaker branches, the
    first view is through those, and a second through the network alone, which is the fallback.

    Attributes
    ----------
    levels
        Measures what normalized features hide. None if the model was not trained with it.
    fallback
        The number of the network's branch, if there is a second view.
    familiarities
        What familiar audio looks like in each view. They are empty while the model is being calibrated.
    usual_colour
        The same for the colour of the audio, if there are ``levels``. It is kept apart, since a voice has a colour too,
        and so the two sides of a true pair are often unusual in the same way.
    """

    levels: Levels | None = None
    fallback: int | None = None
    familiarities: tuple[Familiarity, ...] = ()
    usual_colour: Familiarity | None = None

    @property
    def encoders(self) -> Sequence[AnyEncoder]:
        return [] if self.levels is None else [self.levels]

    def of_side(
        self, branches: Sequence[AnyBranch], cuts: Encoded, groups: Groups, rows: Sequence[Normalized[Batch]]
    ) -> SideQuality:
        members, sizes, starts = groups.members, groups.sizes.astype(np.float32), groups.starts

        def mean(values: Array) -> Array:
            return np.asarray(np.add.reduceat(values, starts) / sizes[:, None])

        def view(numbers: Sequence[int], more: Sequence[AnyEncoder]) -> tuple[Array, Array]:
            encoders = dict.fromkeys([*(branches[number].enrolls.encoder for number in numbers), *more])
            descriptors = [mean(encoder.measure(cuts, members)) for encoder in encoders]
            descriptors += [
                mean(branches[own].system.describe(branches[own].enrolls.of(cuts), members)) for own in numbers
            ]
            if offsets := [rows[number].channel for number in numbers if rows[number].channel.size]:
                descriptors.append(np.log(np.mean([np.vecdot(own, own) for own in offsets], axis=0) + 1e-9)[:, None])
            directions = [unit_length(own) / np.float32(len(offsets) ** 0.5) for own in offsets]
            return np.hstack(descriptors), np.hstack([np.empty((len(groups), 0), np.float32), *directions])

        views = [view([number for number in range(len(branches)) if number != self.fallback], self.encoders)]
        views += [] if self.fallback is None else [view([self.fallback], [])]
        descriptors, channels = zip(*views, strict=True)
        narrow, colours = np.zeros(len(members), bool), np.empty((len(groups), 0), np.float32)
        if self.levels is not None:
            narrow, colours = self.levels.is_narrow(cuts, members), mean(self.levels.colours(cuts, members))
        seconds = (groups.sums(cuts.frames) / FRAME_RATE).astype(np.float32)
        likeness = mean(branches[0].enrolls.encoder.own_likeness(cuts, members))
        return SideQuality(
            Described(seconds, sizes, np.logical_or.reduceat(narrow, starts), likeness, colours, descriptors), channels
        )

    @staticmethod
    def pairs(
        scored: TrialScores, models: SideQuality, tests: SideQuality, model_rows: Array, test_rows: Array
    ) -> Pairs:
        """The first half of ``of_trials``, which needs no familiarity."""
        sides = zip(models.channels, tests.channels, strict=True)
        likeness = tuple(paired_dots(own, other, model_rows, test_rows) for own, other in sides)
        return Pairs(scored, models.described[model_rows], tests.described[test_rows], likeness)

    def measures(self, pairs: Pairs, view: int = 0) -> TrialMeasures:
        """The second half of ``of_trials``."""
        models, tests = pairs.models, pairs.tests
        first, second = (
            self.familiarities[view].positions(side.descriptors[view], side.seconds / side.cuts)
            for side in (models, tests)
        )
        colour_alignment = np.zeros(len(first), np.float32)
        if self.usual_colour is not None and not view:
            positions = self.usual_colour.positions
            colour_alignment = np.vecdot(
                *(positions(side.colours, side.seconds / side.cuts) for side in (models, tests))
            )
        scored = TrialScores.of_wholes(pairs.scored.scores[:, self.fallback, None]) if view else pairs.scored
        return TrialMeasures(
            scored.scores,
            scored.part_scores,
            scored.agreement,
            models.seconds,
            tests.seconds,
            models.cuts,
            np.sqrt(np.maximum(np.vecdot(first, first), np.vecdot(second, second))),
            np.vecdot(first, second),
            colour_alignment,
            pairs.channel_likeness[view],
            (models.own_likeness + tests.own_likeness) * (0 if view else 0.5),
            tuple(self.measures(pairs, later) for later in range(view + 1, len(self.familiarities))),
        )

    def of_trials(
        self, scored: TrialScores, models: SideQuality, tests: SideQuality, model_rows: Array, test_rows: Array
    ) -> TrialMeasures:
        return self.measures(self.pairs(scored, models, tests, model_rows, test_rows))

    def familiar_with(self, cuts: Described) -> "AudioQuality":
        """This, taking audio like that of the single, unaugmented ``cuts`` for familiar."""
        familiarities = tuple(Familiarity.fit(own, cuts.seconds) for own in cuts.descriptors)
        usual_colour = None if self.levels is None else Familiarity.fit(cuts.colours, cuts.seconds)
        return replace(self, familiarities=familiarities, usual_colour=usual_colour)
