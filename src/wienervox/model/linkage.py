"""Sorting N cuts into G groups by voice: average linkage on the model's log ratios.

Up to ``BUCKET`` cuts are all scored against each other. More are sorted in passes, which need no matrix of all pairs:
each group goes into a bucket with its nearest groups, and only the groups of one bucket are scored and merged.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.spatial.distance import squareform

from wienervox.arrays import Array, unit_length
from wienervox.encoders.encoded import Encoded
from wienervox.model.groups import Groups
from wienervox.model.model import Model, Side
from wienervox.model.trial_blocks import TrialPlan, map_trials
from wienervox.progress import track
from wienervox.runtime.parallel import map_threads, slices

BUCKET = 2000  # cuts whose pairs are all scored, which takes about a second
_SMALL_BUCKET = 256  # cuts, in a pass over more. Neighbours are together, so larger buckets would score only strangers
_DELEGATES = 4  # of a group's cuts stand for it in a pass
_ANCHORS = 512  # cuts, by its scores against which a cut's neighbours are found
_LIKENESSES_AT_ONCE = 2**24  # 64 MB for each thread
_SETTLED = 1e-3  # the passes end when fewer than this share of the groups were merged
# See _cut_tree. These two did best over corpora of 40 to 700 speakers, with 1 to 25 cuts each.
_ODDS_POWER, _PAIRS_POWER = 0.75, 0.22
_BELOW_BOUND = 1.0  # the threshold stays this far below the highest log ratio, which a mean seldom reaches


def _all_pairs(
    score: Callable[[Model, Side, Side, Array, Array], Array], model: Model, cuts: Encoded, models: Array, tests: Array
) -> Array:
    """``score`` (M, B) of the cuts ``models`` (M,), each alone, on the cuts ``tests`` (B,)."""
    plan = TrialPlan(Groups.singles(models), np.arange(len(models)).repeat(len(tests)), np.tile(tests, len(models)))
    scores = np.empty(len(plan), np.float32)
    for trials, own in map_trials(score, model, cuts, plan):
        scores[trials] = own
    return scores.reshape(len(models), len(tests))


def _tree(model: Model, cuts: Encoded, groups: Groups) -> Array:
    """SciPy's linkage of the ``groups``, whose heights are the highest log ratio less a mean log ratio."""
    assert model.calibration is not None
    rows = np.arange(len(groups.members))
    ratios, own = _all_pairs(Model.score, model, cuts.select(groups.members), rows, rows), Groups(rows, groups.sizes)
    means = own.sums(own.sums(ratios + ratios.T).T) / (2 * np.outer(groups.sizes, groups.sizes))
    distances = np.maximum(model.calibration.bounds[1] - squareform(means, checks=False), 0)
    return np.asarray(linkage(distances, "average"))


def _cut_tree(model: Model, tree: Array, sizes: Array, groups: int) -> Array:
    """Labels from 0 for the leaves of ``tree``, which have ``sizes`` cuts, if the corpus has that many ``groups``.

    The odds against two groups being one speaker are about the number of groups. A mean over many pairs is surer than
    one ratio, so large groups need to outweigh less of those odds. The highest merges that pass are kept whole.
    """
    assert model.calibration is not None
    highest, leaves, children = float(model.calibration.bounds[1]), len(sizes), tree[:, :2].astype(int)
    counts = sizes.tolist()
    for first, second in children.tolist():
        counts.append(counts[first] + counts[second])
    needed = min(_ODDS_POWER * math.log(groups), highest - _BELOW_BOUND)
    passes = highest - tree[:, 2] > needed / np.array(counts, float)[children].prod(axis=1) ** _PAIRS_POWER
    labels = np.arange(len(counts))
    for node in reversed(range(leaves, len(counts))):
        if passes[node - leaves] or labels[node] != node:
            labels[children[node - leaves]] = labels[node]
    return np.asarray(np.unique(labels[:leaves], return_inverse=True)[1])


def _mean_branch(model: Model, *trials: Side | Array) -> Array:
    return np.asarray(model.branch_scores(*trials).mean(axis=1))  # type: ignore[arg-type]


def _places(model: Model, cuts: Encoded, rng: np.random.Generator) -> Array:
    """A vector (N, anchors) for each cut, whose cosines follow the model's scores, whatever its systems are.

    They are the scores against some anchor cuts, less what the anchors have in common (Nyström's method).
    """
    anchors, rows = np.sort(rng.permutation(len(cuts))[:_ANCHORS]), np.arange(len(cuts))
    parts = slices(len(cuts), BUCKET**2 // _ANCHORS)
    scores = np.concatenate([_all_pairs(_mean_branch, model, cuts, anchors, rows[part]).T for part in parts])
    scores -= scores.mean(axis=0)
    scores -= scores.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(scores.T @ scores)
    return unit_length(scores @ (axes * np.maximum(variances, variances[-1] * 1e-6 + 1e-20) ** -0.25))


def _buckets(centres: Array, sizes: Array, rng: np.random.Generator) -> list[Array]:
    """The numbers of the groups in each bucket, so that nearly every group is with the nearest of the ``centres``."""

    def nearest(part: slice) -> Array:
        likeness = centres[part] @ centres.T
        np.fill_diagonal(likeness[:, part], -np.inf)
        return np.asarray(likeness.argmax(axis=1))

    count = len(centres)
    neighbours = np.concatenate(list(map_threads(nearest, slices(count, max(_LIKENESSES_AT_ONCE // count, 1)))))
    graph = csr_array((np.ones(count), (np.arange(count), neighbours)), (count, count))
    parts, part_of = connected_components(graph, directed=False)
    order = reverse_cuthill_mckee(graph + graph.T, symmetric_mode=True)  # neighbours stay near in a part that is split
    order = order[np.argsort(rng.permutation(parts)[part_of[order]], kind="stable")]
    before = np.cumsum(sizes[order]) - sizes[order]
    starts = np.maximum.accumulate(np.where(np.diff(part_of[order], prepend=-1), before, 0))  # of each group's part
    numbers = (starts + (before - starts) // _SMALL_BUCKET * _SMALL_BUCKET) // _SMALL_BUCKET
    return np.split(order, np.flatnonzero(np.diff(numbers)) + 1)


def _one_pass(model: Model, cuts: Encoded, places: Array, labels: Array, rng: np.random.Generator) -> Array:
    """New ``labels`` (N,), after each group has met its nearest."""
    shuffled, sizes = rng.permutation(len(labels)), np.bincount(labels)
    whole = Groups(shuffled[np.argsort(labels[shuffled], kind="stable")], sizes)
    chosen = np.arange(len(labels)) - whole.starts.repeat(sizes) < _DELEGATES
    delegates, merged = Groups(whole.members[chosen], np.minimum(sizes, _DELEGATES)), np.arange(len(sizes))
    few = len(delegates.members) <= BUCKET
    buckets = [merged.copy()] if few else _buckets(unit_length(whole.sums(places)), delegates.sizes, rng)

    def merge(bucket: Array) -> Array:
        """The group that each of the bucket's becomes: one of those with which it is merged."""
        if len(bucket) == 1:
            return bucket
        own = _cut_tree(model, _tree(model, cuts, delegates[bucket]), sizes[bucket], len(sizes))
        return np.asarray(bucket[np.unique(own, return_index=True)[1][own]])

    for bucket, into in zip(buckets, track(map_threads(merge, buckets), "Grouping", len(buckets)), strict=True):
        merged[bucket] = into
    return np.asarray(np.unique(merged, return_inverse=True)[1][labels])


def group_cuts(model: Model, cuts: Encoded) -> Array:
    """A label (N,) from 0 for each of ``cuts``, which is the same for those that a calibrated ``model`` finds alike.

    The threshold depends on the number of groups. It starts at that for N, and falls as groups are merged.
    """
    labels, rng = np.arange(len(cuts)), np.random.default_rng(0)
    if len(cuts) < 2:
        return labels
    tree = _tree(model, cuts, Groups.singles(labels)) if len(cuts) <= BUCKET else None
    places = _places(model, cuts, rng) if tree is None else np.empty(0)
    while True:
        groups = labels.max() + 1
        if tree is None:
            labels = _one_pass(model, cuts, places, labels, rng)
        else:
            labels = _cut_tree(model, tree, np.ones(len(cuts), int), groups)
        if groups - (labels.max() + 1) <= _SETTLED * groups:
            return labels
