"""Likelihood ratios that allow for two recordings sharing something other than a voice. T trials, J branches.

Calibration fits three log ratios, each a small ``Perceptron``:

    trusting    from the scores and durations, on trials whose two sides share nothing
    wary        from those and the signs of a nuisance, on all trials, a third of which share a simulated nuisance
    by score    from the fused score alone, on all trials

A trial's log ratio is the lower of the trusting and the wary one, with these changes:

1. Short speech shows the signs of a nuisance only by chance, so there the wary ratio gives way to that by score. And
   since the signs may always mislead, they can take a ratio down to 1, but only the score can speak against a match.
2. Real trials share less than the simulated ones do. So for familiar audio a high wary ratio is raised, and a low one
   rises toward 1, which leaves it to the trusting ratio to speak against the match.
3. A pair whose two sides lie far outside the model's audio in the same direction gets a ratio near 1, since no trial
   like it has been seen. If the model has a branch that withstands more, such as a network, that decides alone.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wienervox.arrays import Array, Rows
from wienervox.runtime.parallel import slices
from wienervox.scoring.calibration import Calibrator, false_accept_table, robust_moments
from wienervox.scoring.perceptron import Perceptron

# Why a ratio was held back. "shared_sound" is for familiar audio whose score a shared nuisance could explain.
REASONS = ("", "narrow_band", "unfamiliar_audio", "parts_disagree", "shared_sound")

# These only steer the fit: what they lead to is in a calibration's fields.
_TRUSTING_UNITS, _TRUSTING_DECAY = 4, 2e-3
_NETWORK_DECAY = 1e-4  # in its place for a network alone, which errs so seldom that the usual decay would rule the fit
_CAUTIOUS_CREDIT_FROM = 2.5  # for systems that show no agreement of Gaussians, and so notice fewer nuisances
_WARY_UNITS, _WARY_DECAY, _WARY_STARTS = 12, 2e-3, 4  # with less decay it learns the calibration's own speakers
_BY_SCORE_UNITS, _BY_SCORE_DECAY = 3, 3e-4  # enough to level off, since a nuisance gives the highest scores of all
_AMPLE_TARGETS = 400  # independent ones, which is 20 speakers. With fewer, the decays grow in proportion
_SEPARATION_POWER = 4  # of a branch's d′, as its weight: like branches count alike, and a far better one leads
_FALLBACK_ALIGNMENT = 1.2  # a fallback is nearly as good as the fusion, so it takes over early
_PART_SIGNS = 3  # the last of the wary inputs, which show how a cut's parts disagree
_ADAPTED_MISLEADING = 0.5  # the signs were learnt on other audio, so they count for less
_BLOCK = 16384  # trials at once


@dataclass(frozen=True, eq=False)
class TrialMeasures(Rows):
    """The scores and quality measures of T trials. Fields are (T,) unless said otherwise, and 0 where unknown.

    Attributes
    ----------
    scores
        (T, J), of each branch.
    part_scores
        (T, P): the first branch's scores for consecutive parts of the test, normalized as the whole test's score is.
    agreement
        (T, K): whether the match is spread over all Gaussians, from ``gaussian_agreement``. K is 0 for other systems.
    enrolled_seconds, test_seconds
        The amounts of speech.
    cuts
        How many cuts are enrolled.
    distance, alignment
        The greater length of the two sides' positions under a ``Familiarity``, and the positions' dot product.
    colour_alignment
        The same dot product for the colour of the two sides: their mean spectra, and the shapes of their waves.
    channel_likeness
        The cosine of the two sides' channel offsets.
    own_likeness
        (T, 2): the mean cosine between a cut's own parts, and that less the lowest, averaged over the two sides.
    fallback
        The measures of the same trials under the branch that withstands most, if the model has such a one.
    """

    scores: Array
    part_scores: Array
    agreement: Array
    enrolled_seconds: Array
    test_seconds: Array
    cuts: Array
    distance: Array
    alignment: Array
    colour_alignment: Array
    channel_likeness: Array
    own_likeness: Array
    fallback: tuple["TrialMeasures", ...] = ()


def _likeness(trials: TrialMeasures) -> Array:
    return np.column_stack([trials.channel_likeness, trials.own_likeness])


@dataclass(frozen=True, eq=False)
class _GuardInputs:
    """What each of a guard's two ratios is given of T trials, (T, inputs)."""

    wary: Array
    by_score: Array


@dataclass(frozen=True, eq=False)
class Guard:
    """Limits a log ratio to what a shared nuisance could not have caused.

    Attributes
    ----------
    wary, by_score
        The log ratios from the signs of a nuisance, and from the score alone.
    agreeing
        The last inputs of ``wary`` for an ordinary true pair, whose parts agree.
    short_seconds
        With that much speech on the shorter side, ``by_score`` takes half the place of ``wary``.
    misleading
        The probability that the signs mislead. The wary ratio is at least this many times that by score.
    credit_from, credit_below, credit_alignment
        The wary log ratio is credited with what it has above the first, and with the second's share of what it has
        below 0. The credit falls to 1/e where the two alignments add up to the third. More of it accepts more true
        pairs, and more strangers whose nuisance is hardly noticed.
    """

    wary: Perceptron
    by_score: Perceptron
    agreeing: Array
    short_seconds: float = 6.0
    misleading: float = 0.08
    credit_from: float = 1.4
    credit_below: float = 1.0
    credit_alignment: float = 3.0

    def __call__(self, inputs: _GuardInputs, trials: TrialMeasures) -> Array:
        """The highest log ratios (T,) that the ``trials`` may have."""
        seconds, by_score = np.minimum(trials.enrolled_seconds, trials.test_seconds), self.by_score(inputs.by_score)
        share = 1 / (1 + (seconds / self.short_seconds) ** 4)
        floor = np.maximum(by_score + np.log(self.misleading), np.minimum(by_score, 0))
        wary = np.maximum((1 - share) * self.wary(inputs.wary) + share * by_score, floor)
        unfamiliar = np.maximum(trials.alignment, 0) + np.maximum(trials.colour_alignment, 0)
        credit = np.maximum(wary - self.credit_from, 0) - self.credit_below * np.minimum(wary, 0)
        return np.asarray(wary + credit * np.exp(-unfamiliar / self.credit_alignment))

    def cost_of_parts(self, inputs: _GuardInputs) -> Array:
        """The nats (T,) that the wary ratio would gain if the parts of the cuts agreed."""
        mended = inputs.wary.copy()
        mended[:, -_PART_SIGNS:] = np.minimum(mended[:, -_PART_SIGNS:], self.agreeing)
        return np.asarray(self.wary(mended) - self.wary(inputs.wary))


@dataclass(frozen=True, eq=False)
class GuardedCalibration(Calibrator[TrialMeasures]):
    """From ``TrialMeasures`` to natural-log likelihood ratios. Make one with ``fit``, and call it.

    Attributes
    ----------
    centre
        (2, J): the mean and deviation of each branch's scores on ordinary non-targets.
    branch_weights
        (J,), which sum to 1.
    usual_likeness
        (3,): the ``channel_likeness`` and ``own_likeness`` of ordinary non-targets.
    bounds
        (2,): the lowest and highest log ratio that the calibration's trials can support.
    false_accepts
        (2, Q): rates in rising order, and the thresholds that gave them on ordinary non-targets.
    trusting, guard
        The log ratio if nothing is shared, and what doubts it. There is no guard if no nuisance could be simulated.
    fallback
        The calibration of ``TrialMeasures.fallback``, which takes over for unfamiliar pairs.
    linear_up_to
        In deviations. A nuisance can lift a stranger by twenty, so scores beyond this count logarithmically.
    half_reliable
        The seconds of speech at which half of a score's variance is chance.
    score_growth
        A true pair's score grows with about this power of the test's length, so its parts score that much less.
    half_trusted, half_trusted_colour
        The alignments at which the ratio has half given way to the fallback. Familiar pairs lie near 0, and another
        band of audio near 12. Their colour's lies below 2, and that of a small loudspeaker near 6.
    trusted_distance, untrusted_distance
        Between these a positive log ratio fades to 0: one side alone is then unlike any speech that the model knows.
    ranking_credit, ranking_centre, ranking_scale
        Without a fallback, an untrusted pair's log ratio is at most ``ranking_credit`` in size. It follows the score,
        about that centre and on that scale in deviations, only so that such pairs still rank.
    """

    centre: Array
    branch_weights: Array
    usual_likeness: Array
    bounds: Array
    false_accepts: Array
    trusting: Perceptron
    guard: Guard | None = None
    fallback: "GuardedCalibration | None" = None
    linear_up_to: float = 7.0
    half_reliable: float = 3.0
    score_growth: float = 1 / 3
    half_trusted: float = 4.5
    half_trusted_colour: float = 5.0
    trusted_distance: float = 2.5
    untrusted_distance: float = 12.0
    ranking_credit: float = 0.3
    ranking_centre: float = 6.0
    ranking_scale: float = 10.0

    @classmethod
    def fit(
        cls,
        trials: TrialMeasures,
        targets: Array,
        shared: Array,
        weights: Array,
        plain: Array,
        support: Array,
        network: bool = False,
    ) -> Self:
        """Fit on trials of speakers that the branches were not trained on.

        Parameters
        ----------
        trials, targets
            T trials, and a mask (T,) of those with one speaker.
        shared
            A mask (T,) of the trials whose two sides share a nuisance.
        weights
            (T,). They count within the targets and within the non-targets.
        plain
            A mask (T,) of the ordinary trials of whole cuts without augmentation. It must hold both kinds of trial.
        support
            (2,): how many independent targets and non-targets the plain trials are worth.
        network
            Whether the only branch is a pretrained network.
        """
        strangers, own = trials[plain & ~targets], trials.scores[plain & targets]
        centre = np.stack([strangers.scores.mean(axis=0), strangers.scores.std(axis=0) + 1e-9]).astype(np.float64)
        separation = (own.mean(axis=0) - centre[0]) / np.hypot(own.std(axis=0), centre[1])
        merits, bounds = separation.clip(1e-3) ** _SEPARATION_POWER, np.log1p(support) * [-1, 1]
        usual, nothing = _likeness(strangers).mean(axis=0), np.empty(0)
        fitted = cls(centre, merits / merits.sum(), usual, bounds, nothing, Perceptron(nothing, nothing, nothing))

        scarcity = max(_AMPLE_TARGETS / support[0], 1)
        apart = fitted._trusting_inputs(trials)[~shared], targets[~shared], weights[~shared]
        decay = (_NETWORK_DECAY if network else _TRUSTING_DECAY) * scarcity
        trusting = Perceptron.fit(*apart, units=_TRUSTING_UNITS, decay=decay)
        fitted = replace(fitted, trusting=trusting)
        if shared.any():
            inputs = fitted._guard_inputs(trials)
            wary = Perceptron.fit(
                inputs.wary, targets, weights, units=_WARY_UNITS, decay=_WARY_DECAY * scarcity, starts=_WARY_STARTS
            )
            by_score = Perceptron.fit(inputs.by_score, targets, weights, units=_BY_SCORE_UNITS, decay=_BY_SCORE_DECAY)
            agreeing = np.median(inputs.wary[plain & targets, -_PART_SIGNS:], axis=0)
            credit_from = Guard.credit_from if trials.agreement.size else _CAUTIOUS_CREDIT_FROM
            # A network's score means much the same on any audio, so by itself it can speak against a match.
            guard = Guard(wary, by_score, agreeing, credit_from=credit_from, credit_below=float(not network))
            fitted = replace(fitted, guard=guard)
        if trials.fallback:
            fallback = cls.fit(trials.fallback[0], targets, shared, weights, plain, support, network=True)
            # It decides only on audio that is unfamiliar, which earns no credit.
            strict = fallback.guard and replace(fallback.guard, credit_from=float(bounds[1]))
            fitted = replace(fitted, fallback=replace(fallback, guard=strict), half_trusted=_FALLBACK_ALIGNMENT)
        return replace(fitted, false_accepts=false_accept_table(fitted(strangers), support[1]))

    def recentred(self, strangers: TrialMeasures, anchored: Array) -> Self:
        fallback = self.fallback and self.fallback.recentred(strangers.fallback[0], np.ones(1, bool))
        raised = np.stack([np.maximum(self.centre[0], np.median(strangers.scores, axis=0)), self.centre[1]])
        centre = np.where(anchored, raised, robust_moments(strangers.scores))
        guard = self.guard and replace(self.guard, misleading=_ADAPTED_MISLEADING)
        usual = _likeness(strangers).mean(axis=0)
        return replace(self, centre=centre, usual_likeness=usual, guard=guard, fallback=fallback)

    def upper_bound(self) -> Self:
        return replace(self, guard=None)  # only the guard looks at more than those, and it only lowers

    def fused(self, scores: Array) -> Array:
        """The fusion (T,) of the branches' ``scores`` (T, J), in deviations of the ordinary non-targets."""
        return np.asarray((scores - self.centre[0]) / self.centre[1] @ self.branch_weights)

    def _compressed(self, deviations: Array) -> Array:
        return np.asarray(2 * np.arcsinh(deviations / self.linear_up_to))

    def _score_inputs(self, trials: TrialMeasures) -> Array:
        """The fused score, the shortness of the speech, the number of cuts, and each branch's score less the fused."""
        fused = self._compressed(self.fused(trials.scores))
        branches = self._compressed((trials.scores - self.centre[0]) / self.centre[1])
        shortness = sum(1 / (1 + side / self.half_reliable) for side in (trials.enrolled_seconds, trials.test_seconds))
        return np.column_stack([fused, shortness, 1 - 1 / trials.cuts, branches - fused[:, None]])

    def _trusting_inputs(self, trials: TrialMeasures) -> Array:
        mismatched = (1 - 1 / np.maximum(trials.distance, 1)) / (1 + np.maximum(trials.alignment, 0))
        return np.column_stack([self._score_inputs(trials), mismatched])

    def _guard_inputs(self, trials: TrialMeasures) -> _GuardInputs:
        whole, parts = (
            (scores - self.centre[0, 0]) / self.centre[1, 0]
            for scores in (trials.scores[:, 0], np.sort(trials.part_scores, axis=1))
        )
        other_parts = parts[:, : max(parts.shape[1] - 1, 1)].mean(axis=1)  # all but the one that matches best
        signs = [
            np.arcsinh(trials.alignment),
            np.arcsinh(trials.colour_alignment),
            np.log(trials.distance + 1e-3),
            trials.agreement,
            _likeness(trials) - self.usual_likeness,
            np.arcsinh((parts[:, -1] - other_parts) / 2),
            self._compressed(whole) - self._compressed(other_parts * parts.shape[1] ** self.score_growth),
        ]
        return _GuardInputs(
            np.column_stack([self._score_inputs(trials), *signs]), np.arcsinh(self.fused(trials.scores))[:, None]
        )

    def _bounded(self, ratios: Array) -> Array:
        """The bounds are neared smoothly, as if one trial in that many had the other label, so that none are tied."""
        lowest, highest = self.bounds
        return np.asarray(np.logaddexp(ratios, lowest) - np.logaddexp(0, ratios - highest))

    def __call__(self, trials: TrialMeasures) -> Array:
        """The natural-log likelihood ratios, (T,) in float32."""
        return np.concatenate([self._ratios(trials[block]) for block in slices(len(trials), _BLOCK)], dtype=np.float32)

    def _trust(self, trials: TrialMeasures) -> Array:
        far = np.maximum([trials.alignment / self.half_trusted, trials.colour_alignment / self.half_trusted_colour], 0)
        trust = 0.5 ** (far**2).sum(axis=0)
        # The fallback's branch leads the fusion, so what misleads it misleads the fusion too.
        return np.asarray(trust if self.fallback is None else trust * self.fallback._trust(trials.fallback[0]))

    def _ratios(self, trials: TrialMeasures) -> Array:
        ratios = self.trusting(self._trusting_inputs(trials))
        if self.guard is not None:
            ratios = np.minimum(ratios, self.guard(self._guard_inputs(trials), trials))
        fading = np.interp(trials.distance, [self.trusted_distance, self.untrusted_distance], [1, 0])
        if self.fallback is not None:
            untrusted = self.fallback(trials.fallback[0])
        else:
            above = (self.fused(trials.scores) - self.ranking_centre) / self.ranking_scale
            untrusted = self.ranking_credit * np.tanh(above)
        trust = self._trust(trials)
        return np.asarray(trust * self._bounded(ratios * np.where(ratios > 0, fading, 1)) + (1 - trust) * untrusted)

    def unguarded(self, trials: TrialMeasures) -> Array:
        """The log ratios (T,) that the trials would have if it were certain that their sides share no nuisance."""
        return self._bounded(self.trusting(self._trusting_inputs(trials)))

    def reasons(self, trials: TrialMeasures, narrow_band: Array | bool = False, margin: float = 1.0) -> Array:
        """Why each ratio was held back.

        Parameters
        ----------
        trials
            T trials.
        narrow_band
            A mask (T,) of the trials in which a side has a narrower band than the model's audio.
        margin
            The nats that a ratio must have lost to count as held back. The parts are blamed only for twice as many,
            since those of one voice differ by chance too.

        Returns
        -------
        array
            (T,) strings from ``REASONS``, empty where the ratio was not held back.
        """
        distrusted = self._trust(trials) < 0.5
        held = (self.unguarded(trials) > np.maximum(self(trials), 0) + margin) | distrusted
        in_parts = self.guard is not None and self.guard.cost_of_parts(self._guard_inputs(trials)) > 2 * margin
        unusual = (trials.alignment > 1) | (trials.colour_alignment > self.half_trusted_colour / 2)
        own = np.select([~held, narrow_band, unusual, in_parts], REASONS[:4], REASONS[4])
        if self.fallback is None:
            return own
        return np.where(distrusted, self.fallback.reasons(trials.fallback[0], narrow_band, margin), own)
