"""The hardware, its rate of matrix products, and the versions of what is installed."""

import platform
import re
import shutil
import subprocess
from importlib.metadata import distributions, version
from pathlib import Path

from rows import PEERS


def _product_rate(threads):
    """Float32 operations a second, with a product of its own on each thread."""
    from types import SimpleNamespace

    import numpy as np
    from threadpoolctl import threadpool_limits
    from timing import fastest, spread

    matrix, job = np.random.default_rng(0).random((3072, 3072), np.float32), SimpleNamespace(cores=threads)
    results = [np.ones_like(matrix) for _ in range(threads)]
    with threadpool_limits(1):
        seconds, _ = fastest(lambda: spread(job, lambda result: np.matmul(matrix, matrix, out=result), results))
    return 2 * len(matrix) ** 3 * threads / seconds


def describe(job):
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor, packages = names[0] if names else platform.machine(), ["wienervox", "numpy", "scipy", "numba"]
    if job.device.startswith("cuda"):
        import torch

        processor, packages = f"{torch.cuda.get_device_name(job.device)}, {processor}", [*packages, "torch"]
    return {
        "processor": processor,
        "one_thread": _product_rate(1),
        "all_threads": _product_rate(job.cores),
        "versions": {"Python": platform.python_version()} | {name: version(name) for name in packages},
    }


def peer_versions(_):
    """The version of each peer that can run."""
    installed = {re.sub(r"\W", "_", each.name.lower()): each.version for each in distributions()}
    found = {
        peer: f"{installed[package]} (numpy {installed['numpy']})"
        for peer, package in PEERS.items()
        if package in installed
    }
    if shutil.which("ivector-extract"):
        log = subprocess.run(["copy-vector", "ark:/dev/null", "ark:/dev/null"], capture_output=True, text=True).stderr
        found["Kaldi"] = re.search(r"copy-vector\[(.*?)\]", log)[1]
    return found
