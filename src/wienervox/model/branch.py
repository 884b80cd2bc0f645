"""One branch of a model: a form of the cuts, a system and a cohort. M models, B tests, T trials."""

from dataclasses import dataclass, replace
from typing import Any, Generic, TypeAlias, cast

import numpy as np

from wienervox.arrays import Array, Rows, join
from wienervox.encoders.base import Encoder, Representation
from wienervox.encoders.encoded import UNKNOWN, Encoded
from wienervox.model.groups import Groups, compact
from wienervox.runtime.parallel import map_threads
from wienervox.scoring.agreement import gaussian_agreement
from wienervox.scoring.normalization import normalize
from wienervox.systems.base import Enrolled, Models, Scorer, Tested, Tests
from wienervox.systems.cohort import Cohort, no_moments
from wienervox.systems.supervectors import SupervectorCosine

_MOST_SKIPPED = 0.2  # of the models; copying out the others would cost more than scoring this many in vain


@dataclass(frozen=True, eq=False)
class Normalized(Rows, Generic[Models]):
    """A system's models or tests.

    Attributes
    ----------
    moments
        (M, 2): the means and deviations that normalize their scores.
    channel
        (M, R): their channel offsets, if the system shows them.
    parts
        For tests, each consecutive part of them as a test of its own, if the branch splits them.
    """

    rows: Models
    moments: Array
    channel: Array
    parts: tuple[Models, ...] = ()


@dataclass(frozen=True, eq=False)
class Branch(Generic[Enrolled, Tested, Models, Tests]):
    """A fitted ``system``, with the forms in which it takes cuts.

    Attributes
    ----------
    name
        The system's, as in ``--system``.
    enrolls, tests
        The form of enrollment cuts, and of tests. They differ only for a system that scores frame by frame.
    cohort
        Normalizes the scores, if there is one.
    gender
        Unless it is ``UNKNOWN``, the branch scores only the models of that gender.
    parts
        Gives the parts of tests, so that calibration can ask whether a voice matches throughout.
    """

    name: str
    enrolls: Representation[Enrolled]
    tests: Representation[Tested]
    system: Scorer[Enrolled, Tested, Models, Tests]
    cohort: Cohort[Models, Tests] | None = None
    gender: int = UNKNOWN
    parts: Encoder[list[Tested]] | None = None

    def enroll(self, cuts: Encoded, groups: Groups) -> Normalized[Models]:
        """A model for each of the M ``groups`` of ``cuts``."""
        rows = self.enrolls.of(cuts)

        def enroll_batch(batch: Groups) -> Normalized[Models]:
            models, channel = self.system.enroll_with_channel(rows[batch.members], batch.sizes)
            if self.cohort is None:
                return Normalized(models, no_moments(len(models)), channel)
            return Normalized(
                models, self.cohort.model_moments(self.system, models, batch.agreed(cuts.genders)), channel
            )

        return join(list(map_threads(enroll_batch, groups.batches(self.enrolls.batch))))

    def prepare(self, cuts: Encoded, rows: Array, enrolled: Normalized[Models] | None = None) -> Normalized[Tests]:
        """Those ``rows`` (B,) of ``cuts`` as tests.

        ``enrolled`` is the same as models of one cut, if they are at hand. A voiceprint has no parts, and gets none.
        """
        system = self.system
        if not system.symmetric:
            tests, channel = system.prepare(self.tests.of(cuts)[rows]), np.empty((len(rows), 0), np.float32)
        elif enrolled is None:
            models, channel = system.enroll_with_channel(self.enrolls.of(cuts)[rows], np.ones(len(rows), int))
            tests = cast(Tests, models)
        else:
            tests, channel = cast(Tests, enrolled.rows), enrolled.channel
        moments = self.cohort.test_moments(system, tests, cuts.genders[rows]) if self.cohort else no_moments(len(rows))
        parts = cuts[self.parts][rows] if self.parts and self.parts.key in cuts.stores else []
        return Normalized(tests, moments, channel, tuple(map(system.prepare, parts)))

    def part_scores(self, models: Normalized[Models], tests: Normalized[Tests], *trials: Array) -> list[Array]:
        """``score`` for each part of the tests, normalized as the whole test is."""
        return [self.score(models, replace(tests, rows=part), *trials) for part in tests.parts]

    def agreement(
        self, models: Normalized[Models], tests: Normalized[Tests], model_rows: Array, test_rows: Array
    ) -> Array:
        """``gaussian_agreement`` (T, 4) for those pairs, or (T, 0) unless the score is a cosine of supervectors."""
        if not isinstance(self.system, SupervectorCosine):
            return np.empty((len(model_rows), 0), np.float32)
        needed, places = compact(model_rows, len(models.rows))
        rows = models.rows if len(needed) == len(models.rows) else models.rows[needed]
        own, other = (cast(Array, side).reshape(len(side), len(self.system.weights), -1) for side in (rows, tests.rows))
        return gaussian_agreement(own, other, places, test_rows, self.cohort.deviation if self.cohort else 1.0)

    def score(self, models: Normalized[Models], tests: Normalized[Tests], model_rows: Array, test_rows: Array) -> Array:
        """The normalized scores (T,) of those pairs. They are read from the matrix, unless they fill little of it."""
        needed, places = compact(model_rows, len(models.rows))
        if len(model_rows) * self.system.sparse_cost < len(needed) * len(tests.rows):
            scores = self.system.score_pairs(models.rows, tests.rows, model_rows, test_rows)
        elif len(needed) > (1 - _MOST_SKIPPED) * len(models.rows):
            scores = self.system.score(models.rows, tests.rows)[model_rows, test_rows]
        else:
            scores = self.system.score(models.rows[needed], tests.rows)[places, test_rows]
        if self.cohort is None:
            return np.asarray(scores)
        return normalize(self.cohort.method, scores, models.moments[model_rows], tests.moments[test_rows])


AnyBranch: TypeAlias = Branch[Any, Any, Any, Any]  # for a list of branches of different kinds
