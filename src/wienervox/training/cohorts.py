"""Choosing a cohort from the training cuts, and fitting one branch."""

from dataclasses import replace

import numpy as np

from wienervox.arrays import Array, join
from wienervox.encoders.encoded import Encoded
from wienervox.errors import TrainingError
from wienervox.model.branch import AnyBranch, Branch
from wienervox.model.groups import Groups
from wienervox.model.model import Model
from wienervox.progress import stage
from wienervox.runtime.parallel import map_threads, slices
from wienervox.scoring.normalization import Method
from wienervox.storage.rounding import rounded
from wienervox.systems.cohort import Cohort
from wienervox.systems.recipes import Recipe
from wienervox.systems.supervectors import SupervectorCosine
from wienervox.training.data import NONE, Labels, in_turns
from wienervox.training.settings import CohortSettings
from wienervox.training.stages import Stages

_AUGMENTED = 1 / 3  # of a cohort, so that a degraded cut finds some that are like it
_LONGEST = 3000  # frames kept of a cut in a frame-by-frame cohort, whose size and time grow with them
_FUSED_SIZE = 480  # cuts, unless the settings say otherwise. A fusion holds a cohort for each branch
FEWEST_IN_COHORT = 3  # speakers: the best-matching one is left out, and a deviation needs two


def choose_cohort(labels: Labels, allowed: Array, size: int, seed: int) -> Array:
    """The rows of at most ``size`` cuts of the mask ``allowed``, from as many speakers as there are."""
    rng, allowed = np.random.default_rng([seed, 1]), allowed & (labels.speakers != NONE)
    augmented = np.flatnonzero(allowed & (labels.trainable & ~labels.original))
    originals = np.flatnonzero(allowed & labels.original)
    originals = originals[in_turns(labels.speakers[originals], rng)]
    augmented = augmented[in_turns(labels.speakers[augmented], rng)][: min(int(size * _AUGMENTED), len(originals))]
    return np.sort(np.concatenate([originals[: size - len(augmented)], augmented]))


def with_cohort(
    branch: AnyBranch, method: Method, cuts: Encoded, speakers: Array, rows: Array, settings: CohortSettings
) -> AnyBranch:
    """``branch`` with those ``rows`` of ``cuts`` as its cohort. ``speakers`` has one for each of ``cuts``."""
    system = branch.system
    bare = replace(branch, cohort=None)
    speakers = np.unique(speakers[rows], return_inverse=True)[1]
    if speakers.max(initial=0) + 1 < FEWEST_IN_COHORT:
        raise TrainingError(
            f"{branch.name} normalizes its scores against a cohort, which needs at least three labelled speakers. "
            f"Add speakers, or choose --system {branch.name.split('+')[0]}+none."
        )
    models, tests = bare.enroll(cuts, Groups.singles(rows)).rows, None
    if not system.symmetric:
        tested = branch.tests.of(cuts)

        def prepare(part: slice) -> object:
            some = tested[rows[part]]
            if system.takes == "frames":
                some = np.fromiter((frames[:_LONGEST].copy() for frames in some), object)
            return system.prepare(some)

        tests = join(list(map_threads(prepare, slices(len(rows), branch.tests.batch))))
    genders = cuts.genders[rows] * settings.by_gender
    return replace(branch, cohort=Cohort.of(system, method, settings.top, models, tests, speakers, genders))


def fit_branch(recipe: Recipe, stages: Stages, *, fused: bool) -> AnyBranch:
    """Fit a system and its cohort. In a fusion, scores without a normalization of their own get S-norm.

    An embedder's do not: a cohort does not help a network, and calibration puts its scores on the others' scale.
    """
    settings, labels = stages.settings, stages.data.labels
    with stage("back end and cohort"):
        system = recipe.build(stages, settings.systems)
        enrolls = stages.form("statistics" if system.takes == "frames" else system.takes)
        branch = Branch(recipe.name, enrolls, stages.form(system.takes), system)
        method = "s" if fused and recipe.normalization == "none" and not recipe.embedder else recipe.normalization
        if method == "none":
            return branch
        allowed = stages.rows & stages.data.in_corpora(settings.cohort.corpora)
        size = _FUSED_SIZE if fused and "size" not in settings.cohort.model_fields_set else settings.cohort.size
        rows = choose_cohort(labels, allowed, size, settings.seed)
        stages.chosen["cohort"] = len(rows)
        return with_cohort(branch, method, stages.cuts, labels.speakers, rows, settings.cohort)


def compacted(model: Model) -> Model:
    """A fusion with the cohorts and channel subspaces of its supervector branches rounded to a byte a number.

    They are nearly all of its file, and the rounding is far less than the error with which they are estimated.
    A system by itself stays exact, since it serves as a baseline.
    """

    def compact(branch: AnyBranch) -> AnyBranch:
        system, cohort = branch.system, branch.cohort
        if not (isinstance(system, SupervectorCosine) and cohort and (channel := system.enroller.channel)):
            return branch
        enroller = replace(system.enroller, channel=replace(channel, loading=rounded(channel.loading)))
        cohort = replace(cohort, models=rounded(cohort.models))
        return replace(branch, system=replace(system, enroller=enroller), cohort=cohort)

    fused = len(model.of_one_gender.branches) > 1
    return replace(model, branches=tuple(map(compact, model.branches))) if fused else model
