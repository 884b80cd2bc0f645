"""Adapting a model to a pile of recordings without speaker labels. N is the number of its stretches of speech.

The pile gives the model a new centre and cohort, and shows what audio is familiar and where strangers score. How far
a true pair stands above a stranger cannot be seen in it, so that stays as it was calibrated.
"""

from dataclasses import replace

import numpy as np

from wienervox.arrays import Array, Rows, join
from wienervox.corpus.corpus import Corpus
from wienervox.encoders.encoded import Encoded
from wienervox.encoders.passes import SHORTEST_SIDE, encode_further, encode_sources
from wienervox.encoders.sources import Augmented
from wienervox.errors import TrainingError
from wienervox.model.groups import Groups
from wienervox.model.model import Model, Side
from wienervox.model.quality import AudioQuality
from wienervox.model.trial_blocks import TrialPlan, map_trials
from wienervox.progress import stage, step, steps
from wienervox.storage.work import Work
from wienervox.systems.vectors import EmbeddingCosine
from wienervox.training.calibrating import describe_cuts
from wienervox.training.data import NONE, Labels, TrainingData
from wienervox.training.folds import FEWEST_SPEAKERS
from wienervox.training.recalibration import audio_encoders, load_for, with_new_cohorts
from wienervox.training.schedule import adaptation_steps

_STRETCH_SECONDS, _STRETCHES_A_CUT = 15.0, 8  # a long recording is taken as several cuts of the usual length
_LISTENED_SECONDS = 180.0  # of each recording
_MOST_STRETCHES, _MOST_PAIRS = 1000, 30_000  # more would hardly move a mean or a quantile
# Two stretches are compared with how well each matches its own other half. Strangers reach about a third of that on
# audio that is foreign to the model, and one voice on different occasions about two thirds.
_ALL_ONE_VOICE = 0.5
_ONE_VOICE = 0.3  # once what the whole pile shares is taken out, which brings strangers to 0


def _stretches(model: Model, data: TrainingData) -> tuple[Encoded, tuple[Encoded, Encoded], Array]:
    """N stretches of the pile, their first and second halves, and the cut (N,) that each is of."""
    rng, sources = np.random.default_rng(0), data.corpus.sources
    counts = np.clip(np.round(data.cuts.seconds / _STRETCH_SECONDS), 1, _STRETCHES_A_CUT).astype(int)
    places = [(cut, number, count) for cut, count in enumerate(counts.tolist()) for number in range(count)]
    places = [places[place] for place in np.sort(rng.permutation(len(places))[:_MOST_STRETCHES])]
    origins = np.array([cut for cut, _, _ in places])
    if not sources:  # an embedding has no halves
        return (cuts := data.cuts.select(origins)), (cuts, cuts), origins

    def encode(start: float, stop: float) -> Encoded:
        made = [
            Augmented(sources[cut], _LISTENED_SECONDS, share=((number + start) / count, (number + stop) / count))
            for cut, number, count in places
        ]
        return replace(
            encode_sources(made, data.encoders, data.work, "Stretches")[0], genders=data.cuts.genders[origins]
        )

    parts = encode(0, 1), encode(0, 0.5), encode(0.5, 1)
    kept = np.flatnonzero(np.min([each.seconds for each in parts], axis=0) >= SHORTEST_SIDE)
    if len(kept) < FEWEST_SPEAKERS:
        raise TrainingError(f"{data.corpus.name} has too few recordings with a second of speech. Give it half an hour.")
    whole, first, second = (encode_further(each.select(kept), model.test_encoders, data.work) for each in parts)
    return whole, (first, second), origins[kept]


def _sort_by_voice(model: Model, halves: tuple[Encoded, Encoded], origins: Array, name: str) -> Array:
    """A number (N,) for each stretch's voice. Raises ``TrainingError`` if the voices are too few."""
    from scipy.cluster.hierarchy import fcluster, linkage

    model, rows = model.of_one_gender, np.arange(count := len(origins))
    sides = model.enroll(halves[0], Groups.singles(rows)), model.prepare(halves[1], rows)
    scores = (
        model.branch_scores(*sides, np.repeat(rows, count), np.tile(rows, count)).mean(axis=1).reshape(count, count)
    )
    scores, pairs = (scores + scores.T) / 2, np.triu_indices(count, 1)

    def likeness(scores: Array) -> Array:
        own = np.sqrt(np.maximum(np.diag(scores), max(np.median(np.diag(scores)) / 2, 1e-9)))
        return np.asarray((scores / np.outer(own, own))[pairs])

    means = scores.mean(axis=0)
    centred = likeness(scores - means - means[:, None] + means.mean())
    distances = np.where(origins[pairs[0]] == origins[pairs[1]], 0, 1 - np.minimum(centred, 1))
    voices = fcluster(linkage(distances, "average"), 1 - _ONE_VOICE, "distance") - 1
    shares = np.bincount(voices) / count
    found = 1 if np.median(likeness(scores)) > _ALL_ONE_VOICE else round(1 / float(shares @ shares))
    if found < FEWEST_SPEAKERS:
        raise TrainingError(
            f"Most of {name} sounds like {'one voice' if found == 1 else f'about {found} voices'}, and adapting to it "
            f"would teach the model those voices and not your audio. Give recordings of at least {FEWEST_SPEAKERS} "
            "people, and best 15 or more, with none who has most of the speech."
        )
    return np.asarray(voices)


def adapt(model: Model, corpus: Corpus, work: Work) -> Model:
    """``model`` adapted to ``corpus``, whose labels are not used. Its encoders and subspaces stay as they are.

    Raises ``TrainingError`` if the corpus holds too few voices.
    """
    with steps(adaptation_steps(corpus, audio_encoders(model), _MOST_STRETCHES)):
        return _adapt_to(model, load_for(model, corpus, work, np.empty(0)))


def _adapt_to(model: Model, data: TrainingData) -> Model:
    with step("stretches of speech"):
        cuts, halves, origins = _stretches(model, data)
    with stage("calibration"):
        voices, rows = _sort_by_voice(model, halves, origins, data.corpus.name), np.arange(len(origins))
        centred = (replace(each, system=each.system.centred(each.enrolls.of(cuts))) for each in model.branches)
        labels = Labels(voices, np.full(len(rows), NONE), cuts.genders, 0 * rows, rows, np.full(len(rows), NONE))
        model = with_new_cohorts(replace(model, branches=tuple(centred)), cuts, labels, np.ones(len(rows), bool))
        described = {
            "cuts": len(data.corpus),
            "minutes": round(float(cuts.seconds.sum()) / 60, 1),
            "voices": int(voices.max()) + 1,
        }
        model = replace(model, description=model.description | {"adapted_to": described})
        if isinstance(model.quality, AudioQuality):
            familiar = join([describe_cuts(model, each, rows) for each in (cuts, halves[0])])
            model = replace(model, quality=model.quality.familiar_with(familiar))
        if model.calibration is None:
            return model
        pairs = np.random.default_rng(0).permutation(np.argwhere(voices[:, None] != voices))[:_MOST_PAIRS]

        def measure(model: Model, models: Side, tests: Side, *trials: Array) -> Rows:
            return model.measures(models, tests, trials[0], trials[1], model.branch_scores(models, tests, *trials))

        blocks = map_trials(measure, model, cuts, TrialPlan(Groups.singles(rows), *pairs.T))
        branches = model.of_one_gender.branches
        anchored = np.array([isinstance(branch.system, EmbeddingCosine) for branch in branches])
        return replace(model, calibration=model.calibration.recentred(join([own for _, own in blocks]), anchored))
