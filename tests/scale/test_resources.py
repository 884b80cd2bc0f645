import shutil
from types import SimpleNamespace

import psutil
import pytest

import wienervox
from wienervox.errors import ResourceError
from wienervox.model.needs import estimate_use, sample_lengths
from wienervox.runtime import machine
from wienervox.training.data import label_cuts
from wienervox.training.estimates import check_subspace_memory, estimate_needs
from wienervox.training.plan import Plan, choose_encoders
from wienervox.training.settings import read_settings


def written(work):
    return sum(path.stat().st_size for path in work.glob("*/*"))


@pytest.mark.parametrize("options", [{}, {"config": {"calibrate": True}}, {"by": "gender"}])
def test_the_disk_estimate_is_near_what_is_written(table, tmp_path, options):
    corpus, settings = wienervox.read_corpus(table), read_settings(gaussians=16, **options)
    encoders, labels = choose_encoders(corpus, ["ivec-plda"], settings), label_cuts(corpus)
    plan, lengths = Plan.of(["ivec-plda"], encoders, labels, settings), sample_lengths(corpus, encoders[0].front_end)
    needs = estimate_needs(plan, encoders, labels, settings, lengths)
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
    with pytest.raises(ResourceError, match=r"needs about \d+ MB of memory, and has 100 MB.*--gaussians"):
        wienervox.train(table, out=tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_subspace_is_refused_by_its_size(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=8 * 10**9))
    check_subspace_memory("total", (2048, 60), 600)
    with pytest.raises(ResourceError, match="--total-rank"):
        check_subspace_memory("total", (2048, 60), 1200)


@pytest.mark.parametrize("system", ["ivec-plda", "gmm-ubm"])
def test_the_disk_estimate_of_scoring_is_near_what_is_written(table, tmp_path, system):
    corpus, recognizer = wienervox.read_corpus(table), wienervox.train(table, system=system, gaussians=16)
    recognizer.score(corpus, [(cut.id, cut.id) for cut in corpus.cuts], work=tmp_path)
    encoders = recognizer.model.test_encoders
    frames = sample_lengths(corpus, encoders[0].front_end).mean() * len(corpus)
    assert 0.8 < estimate_use(recognizer.model, encoders, len(corpus), frames).disk / written(tmp_path) < 1.3


@pytest.mark.parametrize("lacking", ["memory", "more in"])
@pytest.mark.parametrize("job", ["score", "embed", "calibrate"])
def test_using_a_model_is_refused_at_once_too(table, tmp_path, monkeypatch, job, lacking):
    recognizer, ids = wienervox.train(table, system="ivec-plda", gaussians=8), wienervox.read_corpus(table).cuts[0].id
    jobs = {
        "score": lambda **where: recognizer.score(table, [(ids, ids)], **where),
        "embed": lambda **where: recognizer.embed(table, **where),
        "calibrate": lambda **where: wienervox.calibrate(recognizer, table, **where),
    }
    if lacking == "memory":
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=10**8))
    else:
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
    with pytest.raises(ResourceError, match=f"This job needs about .* {lacking}"):
        jobs[job](out=tmp_path / "out.npz", work=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        (
            "0::/slurm/job/step",
            {
                "slurm/job/memory.max": "123000000",
                "slurm/job/step/memory.max": "max",
                "slurm/memory.max": "456000000",
                "slurm/cpu.max": "50000 100000",
                "slurm/job/cpu.max": "max 100000",
            },
        ),
        ("0::/", {"memory.max": "123000000", "cpu.max": "100000 100000"}),
        (
            "5:pids:/other\n4:memory:/docker/not-mounted\n1:cpu,cpuacct:/job\n0::/",
            {
                "memory/memory.limit_in_bytes": "123000000",
                "cpu/job/cpu.cfs_quota_us": "100000",
                "cpu/job/cpu.cfs_period_us": "100000",
                "cpu/cpu.cfs_quota_us": "-1",
                "cpu/cpu.cfs_period_us": "100000",
            },
        ),
    ],
)
def test_the_limits_of_a_container_or_a_batch_job_count(tmp_path, monkeypatch, memberships, files):
    for name, text in (files | {"memberships": memberships}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(machine, "_core_quota", machine._core_quota.__wrapped__)
    assert (machine.usable_memory(), machine.usable_cores()) == (123_000_000, 1)
