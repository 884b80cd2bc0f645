"""The rows of the table. A row's function in each module of ``sides`` has the row's name."""

from collections.abc import Callable
from dataclasses import dataclass, field

OURS, ONE_WORKER, ON_CPU = "wienervox", "wienervox, one worker", "wienervox on the CPU"
PEERS = {"bob": "bob_learn_em", "SIDEKIT": "sidekit", "hyperion": "hyperion_ml"}  # those in Python, and their packages
FRAMES, FEATURES, RELEVANCE = 1000, 39, 16  # of a cut in the stage rows; of a frame; of MAP


@dataclass(frozen=True)
class Row:
    """``others`` maps each other side to the relative difference from our result that it may show.

    ``check`` names a function of ``checks``. ``operations`` counts the float32 operations that one ``unit`` needs, in
    matrix products and factorizations. A row without a unit is one job, and shows seconds. ``homes`` names the
    module of a side that has several. A ``dense`` row can run on a device, and then has our CPU as a further side.
    """

    title: str
    unit: str | None
    others: dict[str, float | None]
    operations: Callable | None = None
    check: str = "equal"
    one_thread: bool = False
    homes: dict[str, str] = field(default_factory=dict)
    dense: bool = True

    @property
    def sides(self):
        return [OURS, *[ON_CPU] * self.dense, *self.others]

    def limit(self, side):
        return _SAME if side == ON_CPU else self.others[side]


def _alignment(job):
    return 2 * job.gaussians * (2 * FEATURES + 1)


def _posterior(job, rank):
    return job.gaussians * rank * (rank + 1 + 2 * FEATURES) + rank**3 / 3


def _enrollment(job):
    rank = job.speaker_rank + job.channel_rank
    return _posterior(job, rank) + 2 * job.gaussians * FEATURES * rank


# Kaldi's recipe drops posteriors under 0.025, we drop Gaussians 5 nats below the best, and the Python peers drop none.
_SAME, _UNPRUNED, _PRUNED = 1e-3, 0.03, 0.15
_COMMANDS = dict.fromkeys((OURS, ONE_WORKER), "ours_commands")

ROWS = {
    "mfcc": Row("MFCC from WAV", "× real time", {"Kaldi": 0.1}, dense=False),
    "ubm-em": Row(
        "UBM EM", "frames/s", {"Kaldi": _PRUNED, "SIDEKIT": _UNPRUNED, "hyperion": _UNPRUNED}, operations=_alignment
    ),
    "statistics": Row(
        "Statistics (Kaldi: posteriors alone)",
        "frames/s",
        {"Kaldi": _PRUNED, "bob": _UNPRUNED, "SIDEKIT": _UNPRUNED, "hyperion": _UNPRUNED},
        _alignment,
    ),
    "e-step": Row(
        "Subspace E-step",
        "cuts/s",
        {"Kaldi": _PRUNED, "bob": _SAME, "SIDEKIT": _SAME},
        lambda job: 2 * _posterior(job, job.rank) + job.rank**3 / 3,
    ),
    "m-step": Row(
        "Subspace M-step",
        None,
        {"Kaldi": 0.03, "bob": _SAME},  # Kaldi's result can be some tenths of a percent from ours and bob's
        lambda job: job.gaussians * job.rank**2 * (job.rank / 3 + 4 * FEATURES),
    ),
    "ivectors": Row(
        "i-vectors from frames",
        "cuts/s",
        {"Kaldi": _PRUNED},
        lambda job: _posterior(job, job.rank) + FRAMES * _alignment(job),
    ),
    "ivectors-from-statistics": Row(
        "i-vectors from statistics", "cuts/s", {"bob": _SAME, "SIDEKIT": _SAME}, lambda job: _posterior(job, job.rank)
    ),
    "enrollment": Row("JFA enrollment", "models/s", {"bob": None}, _enrollment, "most_probable"),
    "linear-scoring": Row("Linear scoring", "trials/s", {"bob": _SAME}, lambda job: 2 * job.gaussians * FEATURES),
    "jfa-full": Row(
        "`jfa-full` scoring",
        "trials/s",
        {},
        lambda job: 2 * (job.gaussians * (FEATURES + job.channel_rank) + job.channel_rank**2),
        "full_likelihood",
    ),
    "plda-dense": Row(
        "PLDA, dense, one thread",
        "trials/s",
        {"SIDEKIT": _SAME, "hyperion": _SAME},
        lambda job: 2 * job.rank,
        one_thread=True,
        dense=False,
    ),
    "plda-list": Row(
        "PLDA from a list to a file, with start-up", "trials/s", {"Kaldi": _SAME}, homes=_COMMANDS, dense=False
    ),
    "audio-to-scores": Row(
        "Audio to scores, i-vectors and PLDA",
        None,
        {"Kaldi": None},
        check="no_more_errors",
        homes=_COMMANDS | {"Kaldi": "kaldi_recipe"},
    ),
    "two-workers": Row(
        "Audio to scores, two workers against one", None, {ONE_WORKER: 1e-6}, homes=_COMMANDS, dense=False
    ),
}
