"""What training a model involves, decided from the labels alone. The trainer follows it and the estimates count it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from wienervox.corpus.corpus import Corpus
from wienervox.encoders.base import AnyEncoder
from wienervox.encoders.choice import base_encoders
from wienervox.encoders.measured import Levels
from wienervox.encoders.vectors import Embeddings
from wienervox.errors import InputError
from wienervox.systems.recipes import RECIPES, Recipe, SystemLike, find_recipe
from wienervox.training.augmenting import plan_augmentation
from wienervox.training.data import NONE, Augmentation, Labels
from wienervox.training.folds import HeldOut, hold_out, hold_out_corpus
from wienervox.training.settings import DEFAULT, TrainingSettings, is_default
from wienervox.training.sizes import choose_front_ends

MANY_SPEAKERS = 1000  # with two cuts or more: enough for i-vectors to pay, and to spare some for calibration alone


def system_names(systems: Sequence[SystemLike]) -> list[str]:
    """The names of ``systems``. Raises ``InputError`` for one that does not exist."""
    return [DEFAULT if is_default(system) else find_recipe(system).name for system in systems]


def choose_encoders(corpus: Corpus, systems: Sequence[SystemLike], settings: TrainingSettings) -> list[AnyEncoder]:
    """The encoders that are run on ``corpus`` before training.

    Raises ``InputError`` for a system that cannot take it.
    """
    recipes, several = [find_recipe(each) for each in systems if not is_default(each)], any(map(is_default, systems))
    encoders = base_encoders(corpus, lambda: choose_front_ends(corpus, settings, several=several))
    first, embedders = encoders[0], {recipe.name: recipe.embedder for recipe in recipes if recipe.embedder}
    if first.gives == "vectors" and (wrong := [recipe.name for recipe in recipes if not recipe.on_vectors]):
        names = ", ".join(name for name, recipe in RECIPES.items() if recipe.on_vectors)
        raise InputError(
            f"{wrong[0]} needs audio or features, and {corpus.name} holds embeddings. Choose from: default, {names}."
        )
    if first.front_end is None:
        if embedders:
            raise InputError(f"{next(iter(embedders))} needs audio, and {corpus.name} holds {first.takes}.")
        return encoders
    embeddings = [Embeddings(first.front_end, each) for each in embedders.values()]
    if not several and all(recipe.embedder for recipe in recipes):
        return [*embeddings]
    return [*encoders, *embeddings, *[Levels(first.front_end)] * bool(several or embedders or settings.calibrate)]


def _layout(
    system: SystemLike, encoders: Sequence[AnyEncoder], main: str, many: bool, all_front_ends: bool
) -> list[tuple[Recipe, AnyEncoder]]:
    """The branches of one system. The default's is the ``main`` recipe on each front end."""
    embeddings = {each.embedder.name: each for each in encoders if isinstance(each, Embeddings)}
    own = [each for each in encoders if not isinstance(each, Embeddings | Levels)]
    if not is_default(system):
        recipe = find_recipe(system)
        return [
            (recipe, each)
            for each in ([embeddings[recipe.name]] if recipe.embedder else own[: None if all_front_ends else 1])
        ]
    if own[0].gives == "vectors":
        return [(RECIPES["cautious-cosine"], own[0])]
    return [(RECIPES[main], each) for each in own] + [(RECIPES["ivec-plda"], own[0])] * many


@dataclass(frozen=True, eq=False)
class Plan:
    """How one model is trained.

    Attributes
    ----------
    layout
        Each branch's recipe, and the encoder that it starts from.
    channels
        Whether cuts are augmented with simulated channels.
    calibrated
        Whether the model should be.
    held
        The speakers who are held out for that. None if it should not be, or if there are too few.
    foreign
        A whole corpus that is held out once more, to show calibration what happens on audio that a model never met.
    augmentation
        The cuts that are added to the corpus's own.
    """

    layout: list[tuple[Recipe, AnyEncoder]]
    channels: bool
    calibrated: bool
    held: HeldOut | None
    foreign: HeldOut | None
    augmentation: Augmentation

    @classmethod
    def of(
        cls, systems: Sequence[SystemLike], encoders: Sequence[AnyEncoder], labels: Labels, settings: TrainingSettings
    ) -> Self:
        """The plan for the fusion of ``systems``, on cuts with those ``labels`` under ``encoders``."""
        complete = any(is_default(system) or find_recipe(system).embedder for system in systems)
        channels = encoders[0].rate is not None and (complete if settings.copies is None else settings.copies)
        calibrated = complete if settings.calibrate is None else settings.calibrate
        with_several = int((np.bincount(labels.speakers[labels.speakers != NONE]) > 1).sum())
        many = with_several >= MANY_SPEAKERS
        main = "supervector-cosine" if channels or with_several > 2 else "gmm-stat-zt"
        layout = [
            each for system in systems for each in _layout(system, encoders, main, many, bool(settings.front_ends))
        ]
        held = hold_out(labels, 1 if many else 2, settings.seed) if calibrated else None
        stages = settings.ubm, settings.speaker, settings.channel, settings.total, settings.cohort
        divided = settings.by or any(stage.corpora for stage in stages)  # then the rest may leave a stage nothing
        foreign = hold_out_corpus(labels, settings.seed) if held and channels and not divided else None
        augmentation = plan_augmentation(labels, held, channels=channels, seed=settings.seed)
        return cls(layout, channels, calibrated, held, foreign, augmentation)

    @property
    def fits(self) -> int:
        """How often the branches are fitted. With one fold, the model that lacks it is the one that is kept."""
        return 1 if self.held is None or self.held.fold_count == 1 else 1 + self.held.fold_count
