import numpy as np
import pytest

from wienervox.scoring import vectors


@pytest.mark.parametrize("block", [1, 20, 4096])
def test_scatter_in_blocks_is_the_textbooks(rng, monkeypatch, block):
    monkeypatch.setattr(vectors, "_BLOCK", block)
    speakers = rng.choice([2, 3, 5, 8, 13, 21, 34], 100, p=[0.6, 0.2, 0.1, 0.04, 0.03, 0.02, 0.01])
    points = 1e6 + rng.standard_normal((100, 3)) + rng.standard_normal((35, 3))[speakers]
    means = {speaker: points[speakers == speaker].mean(axis=0) for speaker in set(speakers)}
    deviations = points - [means[speaker] for speaker in speakers]
    scatter = vectors.Scatter.of(points / 2, speakers, lambda some: 2 * some)
    np.testing.assert_allclose(scatter.mean, np.mean(list(means.values()), axis=0))
    np.testing.assert_allclose(scatter.between, np.cov(np.transpose(list(means.values()))), atol=1e-7)
    np.testing.assert_allclose(scatter.within, deviations.T @ deviations / (100 - len(means)), atol=1e-7)
