import shutil
from types import SimpleNamespace

import psutil
import pytest

import wienervox
from wienervox.errors import ResourceError
from wienervox.training.resources import check_subspace_memory, estimate_needs
from wienervox.training.settings import read_settings
from wienervox.training.sizes import choose_front_ends


def written(work):
    return sum(path.stat().st_size for path in work.glob("*/*"))


@pytest.mark.parametrize("options", [{}, {"config": {"calibrate": True}}, {"by": "gender"}])
def test_the_disk_estimate_is_near_what_is_written(table, tmp_path, options):
    corpus, settings = wienervox.read_corpus(table), read_settings(gaussians=16, **options)
    needs = estimate_needs(corpus, choose_front_ends(corpus, settings, several=False), settings, ["ivec-plda"])
    wienervox.train(corpus, system="ivec-plda", work=tmp_path, gaussians=16, **options)
    assert 0.8 < needs.disk / written(tmp_path) < 1.3


def test_too_little_disk_is_refused_at_once_unless_the_work_is_there(table, tmp_path, monkeypatch):
    options = {"system": "ivec-plda", "gaussians": 16}
    first = wienervox.train(table, work=tmp_path / "kept", **options)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=written(tmp_path / "kept") // 2))
    with pytest.raises(ResourceError, match=r"needs about \d+ MB more in .*, where \d+ MB is free.*--work"):
        wienervox.train(table, out=tmp_path / "model", **options)
    assert list(tmp_path.iterdir()) == [tmp_path / "kept"]
    assert wienervox.train(table, work=tmp_path / "kept", **options).fingerprint == first.fingerprint


def test_too_little_memory_is_refused_at_once(table, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=10**8))
    with pytest.raises(ResourceError, match=r"needs about \d+ MB of memory, and this machine has 100 MB.*--gaussians"):
        wienervox.train(table, out=tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_subspace_is_refused_by_its_size(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=8 * 10**9))
    check_subspace_memory("total", (2048, 60), 600)
    with pytest.raises(ResourceError, match="--total-rank"):
        check_subspace_memory("total", (2048, 60), 1200)
