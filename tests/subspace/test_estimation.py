import dense
import numpy as np
import problems
import pytest
from problems import FEATURES, GAUSSIANS, assert_close
from scipy.linalg import subspace_angles

from wienervox.subspace import Accumulator, expect, maximize, pca


def one_pass(covariance, blocks):
    total = Accumulator.zero(covariance)
    for block in blocks:
        total += expect(covariance, block)
    return maximize(covariance, total), total.objective


def planted(rng, truth, cuts):
    offsets = rng.multivariate_normal(np.zeros(GAUSSIANS * FEATURES), dense.eq6(truth), cuts, method="eigh")
    counts = rng.uniform(0, 30, (cuts, GAUSSIANS)) * (rng.random((cuts, GAUSSIANS)) < 0.8)
    return problems.sample(rng, offsets.reshape(cuts, GAUSSIANS, FEATURES), counts)


@pytest.mark.parametrize("diagonal", [False, True])
def test_one_pass_matches_dense_em(device, rng, diagonal):
    covariance = problems.covariance(rng, 3, diagonal)
    statistics = planted(rng, covariance, 12)
    loading, full = dense.factor(covariance), dense.eq6(covariance)
    left, right, second = np.zeros((GAUSSIANS * FEATURES, 3, 3)), np.zeros_like(loading), np.zeros((3, 3))
    for cut in dense.cuts(statistics):
        mean = dense.eq25(cut, loading, full)
        moment = np.eye(3) - loading.T @ np.linalg.inv(full + cut.noise) @ loading + np.outer(mean, mean)
        precision = 1 / np.diag(cut.noise + full - loading @ loading.T)
        left += precision[:, None, None] * moment
        right += np.outer(precision * cut.mean, mean)
        second += moment / 12
    expected = np.linalg.solve(left, right[:, :, None])[:, :, 0]
    updated, _ = one_pass(covariance, [statistics[:5], statistics[5:]])
    assert_close([dense.factor(updated) @ dense.factor(updated).T], [expected @ second @ expected.T])


@pytest.mark.parametrize("diagonal", [False, True])
def test_em_never_lowers_its_objective_which_is_the_likelihood(rng, diagonal):
    statistics = planted(rng, problems.covariance(rng, 2, diagonal), 30)
    covariance, objectives = problems.covariance(rng, 4, diagonal), []
    floor = np.diag(np.repeat(covariance.diagonal, FEATURES))
    for _ in range(8):
        cuts, full = dense.cuts(statistics), dense.eq6(covariance)
        expected = sum(dense.log_likelihood(cut, full) - dense.log_likelihood(cut, floor) for cut in cuts)
        covariance, objective = one_pass(covariance, [statistics])
        assert objective == pytest.approx(expected, rel=1e-4, abs=1e-3)
        objectives.append(objective)
    assert np.diff(objectives).min() > -1e-3


def test_em_recovers_a_planted_subspace(rng):
    truth = problems.covariance(rng, 3)
    statistics, covariance = planted(rng, truth, 3000), problems.covariance(rng, 3)
    for _ in range(20):
        covariance, _ = one_pass(covariance, [statistics])
    assert subspace_angles(dense.factor(covariance), dense.factor(truth)).max() < 0.08
    assert_close([dense.eq6(covariance)], [dense.eq6(truth)], 0.1)


def test_a_gaussian_that_no_cut_reaches_gets_no_loading(rng):
    statistics = planted(rng, problems.covariance(rng, 2), 20)
    updated, _ = one_pass(problems.covariance(rng, 2), [statistics.scaled(np.float32([[0, 1, 1, 1, 1, 1]]))])
    assert not updated.loading[0].any() and np.isfinite(updated.loading).all() and updated.loading[1].all()


def principal(rng, offsets, rank, ppca):
    sketch = pca.Sketch.zero(offsets.shape[1], offsets.shape[1])
    sketch += offsets, rng.standard_normal(offsets.shape, np.float32)
    for _ in range(2):
        basis = pca.orthonormal_basis(sketch)
        sketch = pca.Sketch.zero(*basis.shape)
        for block in np.array_split(offsets, 2):
            sketch += block, block @ basis
    return pca.principal_covariance(sketch, basis, GAUSSIANS, rank, ppca=ppca)


@pytest.mark.parametrize("ppca", [False, True])
def test_pca_and_ppca_match_the_eigendecomposition(device, rng, ppca):
    offsets = (rng.standard_normal((200, GAUSSIANS * FEATURES)) * np.linspace(0.5, 2, 18)).astype(np.float32)
    values, vectors = np.linalg.eigh(offsets.astype(float).T @ offsets / 200)
    values[:-4] = values[:-4].mean() if ppca else 0
    assert_close([dense.eq6(principal(rng, offsets, 4, ppca))], [vectors * values @ vectors.T], 1e-3)


def test_the_rank_is_no_more_than_the_data_spans(rng):
    offsets = rng.standard_normal((3, GAUSSIANS * FEATURES), np.float32)
    assert principal(rng, np.tile(offsets, (2, 1)), 10, False).rank == 3
