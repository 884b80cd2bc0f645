"""What training a model involves, decided from the labels alone. The trainer follows it and the estimates count it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from wienervox.corpus.corpus import Corpus
from wienervox.errors import InputError
from wienervox.systems.base import System
from wienervox.systems.recipes import RECIPES, Recipe, find_recipe
from wienervox.training.data import NONE, Labels
from wienervox.training.held_out import HeldOut, hold_out
from wienervox.training.settings import DEFAULT, TrainingSettings, is_default

MANY_SPEAKERS = 1000  # with two cuts or more: enough for i-vectors to pay, and to spare some for calibration alone


def check_systems(systems: Sequence[str | System], corpus: Corpus) -> list[str]:
    """The names of ``systems``, if each exists and can be trained on that kind of corpus."""
    recipes = [None if is_default(system) else find_recipe(system) for system in systems]
    wrong = [recipe.name for recipe in recipes if recipe and not recipe.on_vectors]
    if corpus.kind == "embeddings" and wrong:
        names = ", ".join(name for name, recipe in RECIPES.items() if recipe.on_vectors)
        raise InputError(
            f"{wrong[0]} needs audio or features, and {corpus.name} holds embeddings. Choose from: default, {names}."
        )
    return [DEFAULT if recipe is None else recipe.name for recipe in recipes]


@dataclass(frozen=True, eq=False)
class Plan:
    """``layout`` has each branch's recipe and the number of its front end.

    ``degraded`` copies of the cuts are added or not. ``held`` is None if the model is not to be ``calibrated``, or if
    too few speakers can be held out for that.
    """

    layout: list[tuple[Recipe, int]]
    degraded: bool
    calibrated: bool
    held: HeldOut | None

    @classmethod
    def of(
        cls, systems: Sequence[str | System], kind: str, labels: Labels, front_ends: int, settings: TrainingSettings
    ) -> Self:
        """For the fusion of ``systems``, on a corpus of that ``kind`` under that many ``front_ends``."""
        default, numbers = any(map(is_default, systems)), range(max(front_ends, 1))
        degraded = kind == "audio" and (default if settings.copies is None else settings.copies)
        calibrated = default if settings.calibrate is None else settings.calibrate
        with_several = int((np.bincount(labels.speakers[labels.speakers != NONE]) > 1).sum())
        many, layout = with_several >= MANY_SPEAKERS, []
        for system in systems:
            if not is_default(system):
                layout += [(find_recipe(system), number) for number in (numbers if settings.front_ends else [0])]
            elif kind == "embeddings":
                layout += [(RECIPES["cautious-cosine"], 0)]
            else:
                main = RECIPES["supervector-cosine" if degraded or with_several > 2 else "gmm-stat-zt"]
                layout += [(main, number) for number in numbers] + [(RECIPES["ivec-plda"], 0)] * many
        held = hold_out(labels, 1 if many else 2, settings.seed) if calibrated else None
        return cls(layout, degraded, calibrated, held)

    @property
    def fits(self) -> int:
        """How often the branches are fitted. With one fold, the model that lacks it is the one that is kept."""
        return 1 if self.held is None or self.held.fold_count == 1 else 1 + self.held.fold_count
