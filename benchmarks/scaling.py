"""How the time and the peak memory of `wienervox train` grow with the corpus, at fixed model sizes.

    python benchmarks/scaling.py SMALL LARGE... [-- TRAIN OPTIONS]

Each corpus is trained on in a fresh process, and ratios are to the first. The options default to
`--preset paper --system ivec-plda`; others must fix the sizes too, or they grow with the corpus. Models and work
folders go in a temporary folder, which TMPDIR chooses.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import wienervox

OPTIONS = ["--preset", "paper", "--system", "ivec-plda"]


def measure(corpus: str, options: list[str]) -> tuple[float, float]:
    """The seconds and the peak resident megabytes of one training."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "wienervox", "train", corpus, "--out", str(Path(folder, "model")), *options]
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"Training on {corpus} failed.")
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", nargs="+")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    corpora, options = parser.parse_args(sys.argv[1:split]).corpora, sys.argv[split + 1 :] or OPTIONS
    # Cuts are counted afterwards: on Linux a child's peak is never below the size of its parent.
    measured = [measure(corpus, options) for corpus in corpora]
    rows = [(len(wienervox.read_corpus(corpus)), *figures) for corpus, figures in zip(corpora, measured, strict=True)]
    print(f"wienervox train CORPUS {' '.join(options)}")
    print(f"{'cuts':>10} {'ratio':>6} {'seconds':>10} {'ratio':>6} {'peak MB':>10} {'ratio':>6}  corpus")
    for corpus, row in zip(corpora, rows, strict=True):
        cells = zip(row, rows[0], (0, 1, 0), strict=True)
        print(*(f"{value:>10,.{digits}f} {value / first:>6.2f}" for value, first, digits in cells), "", corpus)


if __name__ == "__main__":
    main()
