"""A system's cohort, and its use on models and tests. K cohort cuts, M models, B tests."""

from dataclasses import dataclass, replace
from typing import Any, Generic, Self, cast

import numpy as np

from wienervox.arrays import Array
from wienervox.encoders.encoded import UNKNOWN
from wienervox.runtime.parallel import map_threads, slices
from wienervox.scoring.normalization import Method, cohort_moments, standardize
from wienervox.systems.base import Models, Scorer, Tests

_FEWEST_MATCHED = 5  # speakers of a gender; with fewer, the pooled cohort serves it
_OUTLYING = 3.0  # deviations. A score beyond that shows one similar voice, and not a gender
_TYPICAL_MODELS = 64  # of a cohort give its usual deviation. All would cost the square of its size


def no_moments(count: int) -> Array:
    """Means of 0 and deviations of 1, (count, 2)."""
    return np.tile(np.array([0, 1], np.float32), (count, 1))


def _profiles(scores: Array) -> Array:
    """Rows of ``scores`` (B, K) without their level and scale, which depend on duration, and with a 1: (B, K + 1)."""
    deviations = (scores - scores.mean(axis=1, keepdims=True)) / (scores.std(axis=1, keepdims=True) + 1e-12)
    return np.column_stack([deviations.clip(-_OUTLYING, _OUTLYING), np.ones(len(scores))])


def _fit_discriminant(scores: Array, speakers: Array, genders: Array) -> Array:
    """Ridge regression (K + 1, G) from the cohort's ``scores`` (K, K) on itself to each of its G ``genders``."""
    others = speakers[:, None] != speakers  # a cut's own speaker would give it away
    profiles = _profiles(np.where(others, scores, (scores * others).sum(axis=0) / others.sum(axis=0)))[:, :-1]
    wanted = (genders[:, None] == np.unique(genders)).astype(float)
    gram = (centred := profiles - profiles.mean(axis=0)).T @ centred
    weights = np.linalg.solve(gram + (np.trace(gram) / len(gram) + 1e-9) * np.eye(len(gram)), centred.T @ wanted)
    return np.vstack([weights, wanted.mean(axis=0) - profiles.mean(axis=0) @ weights])


@dataclass(frozen=True, eq=False)
class Cohort(Generic[Models, Tests]):
    """Cuts of other speakers, against which a system's scores are normalized.

    Attributes
    ----------
    method
        The normalization.
    top
        How many of the highest scores adaptive S-norm keeps, and None for the other methods.
    models, tests
        The K cuts as models and as tests. ``tests`` is None for a system to which those are the same.
    speakers, genders
        Integers (K,). The genders are all ``UNKNOWN`` unless the cohort is matched by gender.
    moments
        For ZT-norm, (2, K, 2): Z-normalizes the cohort's own models against all of it, and against their gender.
    discriminants
        (2, K + 1, G): tell a model's gender from its scores on the cohort, and a test's, so that a labelled and a bare
        recording get one score. Without them a cut is matched to a gender by its label, as in format 1.
    deviation
        That of a typical model's scores on strangers, before any normalization. It is measured only for a symmetric
        system, and is 1 for the others and in format 1.
    """

    method: Method
    top: int | None
    models: Models
    tests: Tests | None
    speakers: Array
    genders: Array
    moments: Array
    discriminants: Array | None = None
    deviation: float = 1.0

    @classmethod
    def of(
        cls,
        system: Scorer[Any, Any, Models, Tests],
        method: Method,
        top: int,
        models: Models,
        tests: Tests | None,
        speakers: Array,
        genders: Array,
    ) -> Self:
        """A cohort of ``system`` with its own moments. The other parameters are the attributes of those names."""
        scarce = [gender for gender in (1, 2) if len(np.unique(speakers[genders == gender])) < _FEWEST_MATCHED]
        genders = np.where(np.isin(genders, scarce), UNKNOWN, genders).astype(np.int8)
        cohort = cls(method, top if method == "as" else None, models, tests, speakers, genders, np.empty((2, 0, 2)))
        if system.symmetric:
            some = system.score(models[:: -(-len(speakers) // _TYPICAL_MODELS)], cohort._tests)
            deviations = cohort_moments(some, speakers, np.ones(some.shape, bool))[:, 1]
            cohort = replace(cohort, deviation=float(np.median(deviations)))
        if method != "zt" and not genders.any():
            return cohort
        parts = slices(len(speakers), -(-len(speakers) // 4))
        scores = np.hstack(list(map_threads(lambda part: system.score(models, cohort._tests[part]), parts)))
        if genders.any():
            sides = [_fit_discriminant(own, speakers, genders) for own in (scores, scores.T)]
            cohort = replace(cohort, discriminants=np.stack(sides))
        if method != "zt":
            return cohort
        # A cut's own speaker scores highest on it, and so is the one whom cohort_moments leaves out.
        scores[np.diag_indices(len(scores))] = np.nextafter(scores.max(axis=1), np.inf)
        moments = [cohort_moments(scores, speakers, cohort._usable(own)) for own in (0 * genders, genders)]
        return replace(cohort, moments=np.stack(moments))

    @property
    def _tests(self) -> Tests:
        return cast(Tests, self.models) if self.tests is None else self.tests

    def _genders(self, scores: Array, labels: Array, side: int) -> Array:
        """The part of the cohort (B,) for each row of ``scores`` (B, K): a gender, or UNKNOWN for all of it."""
        if self.discriminants is None:
            return np.where(np.isin(labels, self.genders), labels, UNKNOWN)
        return np.asarray(np.unique(self.genders)[np.argmax(_profiles(scores) @ self.discriminants[side], axis=1)])

    def _usable(self, genders: Array) -> Array:
        return np.asarray((genders[:, None] == self.genders) | (genders == UNKNOWN)[:, None])

    def model_moments(self, system: Scorer[Any, Any, Models, Tests], models: Models, labels: Array) -> Array:
        """The mean and deviation (M, 2) of each model's scores on the cohort's cuts. ``labels`` (M,) are genders."""
        if self.method == "t":
            return no_moments(len(models))
        scores = system.score(models, self._tests)
        return cohort_moments(scores, self.speakers, self._usable(self._genders(scores, labels, 0)), self.top)

    def test_moments(self, system: Scorer[Any, Any, Models, Tests], tests: Tests, labels: Array) -> Array:
        """The mean and deviation (B, 2) of the cohort's models' scores on each test. ``labels`` (B,) are genders."""
        if self.method == "z":
            return no_moments(len(tests))
        scores = system.score(self.models, tests).T
        genders = self._genders(scores, labels, 1)
        if self.method == "zt":
            scores = standardize(scores, self.moments[(genders != UNKNOWN).astype(int)])
        return cohort_moments(scores, self.speakers, self._usable(genders), self.top)
