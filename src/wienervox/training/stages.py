"""The parts that systems share under one encoder, each fitted when it is first asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wienervox.arrays import Array, Indexed
from wienervox.audio.distortions import DISTORTIONS
from wienervox.encoders.base import AnyEncoder, Representation
from wienervox.encoders.encoded import Encoded, EncodedRows
from wienervox.encoders.measured import MeasuredStatistics
from wienervox.encoders.passes import encode_further, encode_sources
from wienervox.encoders.sources import Augmented
from wienervox.encoders.spectrum import FRAME_RATE
from wienervox.encoders.ubm_statistics import IVectors, UbmStatistics
from wienervox.errors import InputError, TrainingError
from wienervox.gmm import Mixture, Statistics
from wienervox.model.groups import Groups
from wienervox.progress import log, stage
from wienervox.storage.work import make_key
from wienervox.subspace import Covariance
from wienervox.systems.base import Input
from wienervox.training.data import NONE, TrainingData, in_turns
from wienervox.training.estimates import check_subspace_memory
from wienervox.training.settings import SubspaceSettings, TrainingSettings
from wienervox.training.sizes import Ranks, choose_gaussians, choose_passes, choose_ranks
from wienervox.training.speaker_sums import Residuals, store_sums
from wienervox.training.subspaces import fit_covariance
from wienervox.training.ubm import train_ubm

_FRAMES_PER_GAUSSIAN = 50  # the fewest that give a Gaussian a usable variance
_RESIDUAL_RELEVANCE = 2.0  # see Residuals
_DISTORTED_CUTS, _DISTORTED_SECONDS = 16, 6.0  # under each distortion. No one voice shows in the mean of that many


@dataclass(frozen=True, eq=False)
class Stages:
    """The ``Training`` that systems are fitted from: the cuts of ``data`` that ``rows`` masks, under ``base``.

    From an encoder of frames, a UBM is trained on the cuts that ``ubm_rows`` masks, and subspaces on its statistics.
    An encoder of vectors has only ``vectors`` and ``speakers``. For a calibrated model the statistics come with
    quality measures, for which a cut is split in ``measured_parts``.
    """

    data: TrainingData
    base: AnyEncoder
    settings: TrainingSettings
    rows: Array
    ubm_rows: Array
    measured_parts: int = 0

    @cached_property
    def chosen(self) -> dict[str, int]:
        """The sizes that were used, by name."""
        return {}

    def form(self, takes: Input) -> Representation[Any]:
        """The form of the cuts for a system that ``takes`` that."""
        if takes == self.base.gives:
            return self.base
        return IVectors(self.encoder, self.total) if takes == "vectors" else self.encoder

    @cached_property
    def cuts(self) -> Encoded:
        """Every cut of the data, held out or not, under the encoders that its forms need."""
        trained = [self.encoder] if self.base.gives == "frames" else []
        return encode_further(self.data.cuts, trained, self.data.work)

    @cached_property
    def encoder(self) -> UbmStatistics:
        """The front end with its UBM."""
        if self.base.gives != "frames":
            raise InputError("Embeddings have no statistics. Choose a system on vectors, such as ivec-plda or cosine.")
        settings, everything = self.settings.ubm, self.data.cuts.stores[self.base.key]
        frames = everything.select(self.ubm_rows & self.data.in_corpora(settings.corpora))
        count = int(frames.lengths.sum())
        if count < 2 * _FRAMES_PER_GAUSSIAN:
            raise TrainingError(
                f"The UBM has only {count / FRAME_RATE:.1f} s of speech to train on. Give it some minutes."
            )
        speech = int(everything.lengths[self.data.labels.original].sum())
        wanted = settings.gaussians or choose_gaussians(speech, sum(e.gives == "frames" for e in self.data.encoders))
        gaussians = self._limited("gaussians", wanted, count // _FRAMES_PER_GAUSSIAN, settings.gaussians)
        ubm = train_ubm(frames, self.data.work, gaussians, settings, self.settings.seed)
        if self.measured_parts:
            return MeasuredStatistics(self.base.front_end, ubm, parts=self.measured_parts)
        return UbmStatistics(self.base.front_end, ubm)

    def _limited(self, name: str, wanted: int, most: int, asked: int | None) -> int:
        self.chosen[name] = min(wanted, most)
        if asked is not None and most < asked:
            log.warning("The training data supports %s = %d, not %d, so that is used.", name, most, asked)
        return min(wanted, most)

    @property
    def ubm(self) -> Mixture:
        return self.encoder.ubm

    @property
    def stored(self) -> EncodedRows[Statistics]:
        """The statistics of every cut of the data."""
        return self.cuts[self.encoder]

    @cached_property
    def labelled(self) -> Array:
        """The rows of the training cuts that have a speaker, ordered by speaker."""
        rows = np.flatnonzero(self.rows & (self.data.labels.speakers != NONE))
        return np.asarray(rows[np.argsort(self.data.labels.speakers[rows], kind="stable")])

    @property
    def speakers(self) -> Array:
        speakers = self.data.labels.speakers[self.labelled]
        if len(np.unique(speakers)) < 2:
            raise TrainingError(
                "This system needs at least two labelled speakers. Give a folder for each speaker or a 'speaker' "
                "column, or choose --system gmm-ubm, which needs no labels."
            )
        return np.asarray(speakers)

    @property
    def statistics(self) -> Indexed[Statistics]:
        return self.stored.select(self.labelled)

    @property
    def vectors(self) -> Array:
        return np.asarray(self.form("vectors").of(self.cuts)[self.labelled])

    @property
    def distorted(self) -> list[Array]:
        labels, sources = self.data.labels, self.data.corpus.sources
        rows, count = np.flatnonzero(self.ubm_rows & labels.original), len(DISTORTIONS) * _DISTORTED_CUTS
        rows = np.resize(rows[in_turns(labels.speakers[rows], np.random.default_rng(self.settings.seed))], count)
        made = [
            Augmented(sources[row], _DISTORTED_SECONDS, distortion=at // _DISTORTED_CUTS) for at, row in enumerate(rows)
        ]
        cuts, _ = encode_sources(made, [self.base], self.data.work, "Distortions")
        groups = (
            np.flatnonzero(cuts.frames[first:][:_DISTORTED_CUTS]) + first for first in range(0, count, _DISTORTED_CUTS)
        )
        return [cuts[self.base][heard] for heard in groups if len(heard) > _DISTORTED_CUTS // 2]

    @cached_property
    def relevance(self) -> Covariance:
        gaussians, features = self.ubm.means.shape
        return Covariance.isotropic(gaussians, features, 1 / self.settings.systems.relevance)

    @cached_property
    def _ranks(self) -> Ranks:
        speakers = len(np.unique(self.data.labels.speakers[self.labelled]))
        return choose_ranks(speakers, int((self.rows & self.data.labels.original).sum()), len(self.labelled) - speakers)

    def _by_speaker(self, settings: SubspaceSettings) -> tuple[Array, Array, Indexed[Statistics]]:
        """A stage's labelled rows, each one's speaker as a number from 0, and the speakers' summed original cuts."""
        kept = self.data.in_corpora(settings.corpora)[self.labelled]
        rows, owners = self.labelled[kept], np.unique(self.speakers[kept], return_inverse=True)[1]
        original = self.data.labels.original[rows]
        return (
            rows,
            owners,
            store_sums(self.stored, Groups(rows[original], np.bincount(owners[original])), self.data.work),
        )

    def _fit(self, name: str, source: Indexed[Statistics], rows: Array, most: int, diagonal: float = 0.0) -> Covariance:
        settings: SubspaceSettings = getattr(self.settings, name)
        rank = self._limited(
            f"{name} rank", settings.rank or getattr(self._ranks, name), min(most, self.ubm.means.size), settings.rank
        )
        check_subspace_memory(name, self.encoder.shape, rank)
        with stage(f"{name} covariance"):
            covariance = fit_covariance(
                source,
                self.data.work,
                make_key(name, self.stored.store.key, rows, self.data.labels.speakers[rows]),
                rank=rank,
                passes=choose_passes(name, len(source), rank) if settings.passes is None else settings.passes,
                diagonal=diagonal if settings.diagonal is None else settings.diagonal,
                relevance=self.settings.systems.relevance,
                seed=self.settings.seed,
            )
        if not covariance.rank:
            raise TrainingError(f"The training cuts are all alike, so they give no {name} subspace. Add recordings.")
        self._limited(f"{name} rank", rank, covariance.rank, settings.rank and rank)
        return covariance

    @cached_property
    def speaker(self) -> Covariance:
        rows, _, speakers = self._by_speaker(self.settings.speaker)
        return self._fit("speaker", speakers, rows, len(speakers), 1 / self.settings.systems.relevance)

    @cached_property
    def channel(self) -> Covariance:
        rows, owners, speakers = self._by_speaker(self.settings.channel)
        if len(rows) == len(speakers):
            raise TrainingError(
                "A channel subspace needs speakers with two or more cuts, and each has only one. Add recordings, or "
                "choose a system without one: default, gmm-stat-zt or ivec-cosine."
            )
        # A speaker's only cut is its own model, so it says nothing of channels. Its augmented cuts do.
        original = self.data.labels.original[rows]
        informative = (np.bincount(owners[original])[owners] > 1) | ~original
        residuals = Residuals(self.stored, rows[informative], speakers, owners[informative], _RESIDUAL_RELEVANCE)
        return self._fit("channel", residuals.held_if_small(), rows, len(rows) - len(speakers))

    @cached_property
    def total(self) -> Covariance:
        rows = np.flatnonzero(self.rows & self.data.in_corpora(self.settings.total.corpora))
        return self._fit("total", self.stored.select(rows), rows, len(rows))
