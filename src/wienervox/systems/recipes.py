"""The table of systems: how each name is made from what training fitted."""

from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias, cast, get_args

import numpy as np
from pydantic import Field

from wienervox.arrays import Array
from wienervox.encoders.vectors import Embedder
from wienervox.errors import InputError, TrainingError
from wienervox.scoring.normalization import Method
from wienervox.scoring.vectors import Plda, Projection, Scatter, discriminants
from wienervox.settings_base import Settings
from wienervox.systems.base import AnyScorer, Scorer, System, Training
from wienervox.systems.supervectors import Compensated, Enroller, FrameByFrame, SpeakerDependent, SupervectorCosine
from wienervox.systems.vectors import VectorCosine, VectorGaussian, VectorPlda
from wienervox.systems.whitening import fit_embedding_cosine

SystemLike: TypeAlias = str | System | Embedder

_JFA, _CHANNEL, _TOTAL = ("speaker", "channel"), ("channel",), ("total",)


class SystemSettings(Settings):
    """The settings of the back ends, which docs/training.md describes.

    ``shrinkage`` steadies a covariance that few cuts estimate. For vectors of R numbers, it is averaged with a sphere
    of the same size, which counts as ``shrinkage`` × R cuts.
    """

    relevance: float = Field(default=16, gt=0)
    top_gaussians: int = Field(default=5, ge=1)
    shrinkage: float = Field(default=2.0, ge=0)
    lda_rank: int | None = Field(default=None, ge=1)


@dataclass(frozen=True)
class Recipe:
    """A system's ``name``, the function that fits it, its score normalization, and the subspaces that it trains.

    A researcher's system may ask for more ``subspaces``, whose memory is checked when it does. With an
    ``embedder``, the system works on its vectors and not on i-vectors.
    """

    name: str
    build: Callable[[Training, SystemSettings], AnyScorer]
    normalization: Method = "zt"
    subspaces: tuple[str, ...] = ()
    embedder: Embedder | None = None

    @property
    def on_vectors(self) -> bool:
        """Whether the system takes i-vectors or embeddings."""
        return self.subspaces == _TOTAL or self.embedder is not None


def _map(training: Training) -> Enroller:
    return Enroller(training.relevance)


def _jfa(training: Training) -> Enroller:
    return Enroller(training.speaker, training.channel)


def _fa(training: Training) -> Enroller:
    return Enroller(training.relevance, training.channel)


def _frames(training: Training, settings: SystemSettings) -> AnyScorer:
    return FrameByFrame(_map(training), training.ubm, settings.top_gaussians)


def _whitening(training: Training, settings: SystemSettings) -> Projection:
    return discriminants(Scatter.of(training.vectors, training.speakers), settings.shrinkage)[0]


def _plda(training: Training, settings: SystemSettings) -> AnyScorer:
    if len(np.unique(training.speakers)) == len(training.speakers):
        raise TrainingError(
            "PLDA learns how a speaker's cuts differ, and each speaker has only one. Add recordings, or choose a "
            "system that does without: default, gmm-stat-zt or cosine."
        )
    return VectorPlda(Plda.fit(training.vectors, training.speakers, settings.shrinkage, settings.lda_rank))


def _plain_cosine(training: Training, _: SystemSettings) -> AnyScorer:
    rank = training.vectors.shape[1]
    return VectorCosine(Projection(np.zeros(rank, np.float32), np.eye(rank, dtype=np.float32)))


_TRUSTED_SPEAKERS = 400  # the number at which training counts as much as the embedding's own geometry


def _cautious_cosine(training: Training, _: SystemSettings) -> AnyScorer:
    """Centring and whitening, only as far as the number of speakers supports: a few may be of another domain."""
    trust = 1 / (1 + (_TRUSTED_SPEAKERS / len(np.unique(training.speakers))) ** 2)
    scatter = Scatter.of(training.vectors, training.speakers)
    values, directions = np.linalg.eigh(scatter.shrunk(1.0)[0])
    matrix = directions / np.sqrt(trust * values / values.mean() + 1 - trust) @ directions.T
    return VectorCosine(Projection((trust * scatter.mean).astype(np.float32), matrix.astype(np.float32)))


_RECIPES = (
    Recipe("gmm-ubm", _frames, "none"),
    Recipe("gmm-ubm-zt", _frames),
    Recipe("gmm-stat", lambda t, _: Compensated(_map(t)), "none"),
    Recipe("gmm-stat-zt", lambda t, _: Compensated(_map(t))),
    Recipe("jfa-full", lambda t, _: SpeakerDependent(_jfa(t), t.channel, full=1, ivector=0), subspaces=_JFA),
    Recipe("jfa-si-wf", lambda t, _: Compensated(_jfa(t), speaker_is="ubm"), subspaces=_JFA),
    Recipe("jfa-si-linear", lambda t, _: Compensated(_jfa(t), speaker_is="ubm", linear=True), subspaces=_JFA),
    Recipe("fa-si-linear", lambda t, _: Compensated(_fa(t), speaker_is="ubm", linear=True), subspaces=_CHANNEL),
    Recipe("ivec-sd", lambda t, _: SpeakerDependent(_jfa(t), t.channel, full=0, ivector=1), subspaces=_JFA),
    Recipe("ivec-si", lambda t, s: VectorGaussian(_whitening(t, s)), subspaces=_TOTAL),
    Recipe("ivec-cosine", lambda t, s: VectorCosine(_whitening(t, s)), subspaces=_TOTAL),
    Recipe("jfa-sd-wf", lambda t, _: SpeakerDependent(_jfa(t), t.channel, full=1, ivector=-1), subspaces=_JFA),
    Recipe("jfa-mmse-wf", lambda t, _: Compensated(_jfa(t), speaker_is="unknown"), subspaces=_JFA),
    Recipe("ivec-plda", _plda, "none", subspaces=_TOTAL),
    Recipe("supervector-cosine", lambda t, _: SupervectorCosine(_fa(t), t.ubm.weights), subspaces=_CHANNEL),
    Recipe("cosine", _plain_cosine, "none", subspaces=_TOTAL),
    Recipe("cautious-cosine", _cautious_cosine, "none", subspaces=_TOTAL),
)
RECIPES = {recipe.name: recipe for recipe in _RECIPES}
PAPER_SYSTEMS = tuple(RECIPES)[:13]
_METHODS: tuple[str, ...] = get_args(Method)


def _with_exact_enrollment(recipe: Recipe) -> Recipe:
    if "channel" not in recipe.subspaces:
        raise InputError(f"{recipe.name} has no channel subspace to enroll with, so +exact does not apply to it.")

    def build(training: Training, settings: SystemSettings) -> AnyScorer:
        system: Any = recipe.build(training, settings)
        return cast(AnyScorer, replace(system, enroller=replace(system.enroller, exact=True)))

    return replace(recipe, build=build)


@dataclass(frozen=True, eq=False)
class _Outside(Scorer[Any, Any, Array, Any]):
    name: str
    system: System

    @property
    def takes(self) -> Any:  # type: ignore[override]
        return getattr(self.system, "takes", "statistics")

    def enroll(self, cuts: Any, sizes: Array) -> Array:
        return np.asarray(self.system.enroll(cuts, sizes))

    def prepare(self, cuts: Any) -> Any:
        return cuts

    def score(self, models: Array, tests: Any) -> Array:
        scores = np.asarray(self.system.score(models, tests), np.float32)
        if scores.shape != (len(models), len(tests)):
            raise InputError(
                f"{self.name}.score gave shape {scores.shape} for {len(models)} models and {len(tests)} tests."
            )
        return scores


def _fit_outside(name: str, system: System, training: Training, _: SystemSettings) -> AnyScorer:
    """Fit a copy, since an object that learns in place would lose one fit to the next."""
    try:
        own = deepcopy(system)
    except TypeError:  # it holds something like a lock or an open file, which its copies will have to share
        own = copy(system)
    fitted = own.fit(training)
    return _Outside(name, own if fitted is None else fitted)


def _embedder_recipe(embedder: Embedder) -> Recipe:
    if missing := [name for name in ("name", "rate", "dimension") if not hasattr(embedder, name)]:
        raise InputError(f"{type(embedder).__name__} has an embed method, but no {' or '.join(missing)}. Add that.")
    return Recipe(
        str(embedder.name),
        lambda t, _: fit_embedding_cosine(t.vectors, t.speakers, t.distorted),
        "none",
        embedder=embedder,
    )


def find_recipe(system: SystemLike) -> Recipe:
    """The recipe for a researcher's object, or for a name that may end in ``+exact`` and a normalization (``+as``).

    Raises ``InputError`` for an unknown name, or an object that is neither a ``System`` nor an ``Embedder``.
    """
    if hasattr(system, "embed"):
        return _embedder_recipe(cast(Embedder, system))
    if not isinstance(system, str):
        if missing := [method for method in ("fit", "enroll", "score") if not callable(getattr(system, method, None))]:
            raise InputError(f"{system!r} is not a system: it has no {' or '.join(missing)} method.")
        name, method = str(getattr(system, "name", type(system).__name__)), getattr(system, "normalization", "zt")
        if method not in _METHODS:
            raise InputError(f"{name} has the normalization {method!r}. Choose one of: {', '.join(_METHODS)}.")
        subspaces = _TOTAL if getattr(system, "takes", None) == "vectors" else ()
        return Recipe(name, partial(_fit_outside, name, system), cast(Method, method), subspaces)
    name = system.strip().lower()
    base, *changes = name.split("+")
    if base not in RECIPES:
        raise InputError(f"There is no system {base!r}. Choose one of: default, {', '.join(RECIPES)}.")
    recipe = replace(RECIPES[base], name=name)
    for change in changes:
        if change != "exact" and change not in _METHODS:
            raise InputError(f"{system} has an unknown ending. Choose from: +exact, +{', +'.join(_METHODS)}.")
        recipe = (
            _with_exact_enrollment(recipe) if change == "exact" else replace(recipe, normalization=cast(Method, change))
        )
    return recipe
