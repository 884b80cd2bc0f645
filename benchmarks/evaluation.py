"""Time `wienervox evaluate` on synthetic trials, against reading the two files with polars and sorting the scores.

    python benchmarks/evaluation.py [--trials 10000000] [--shuffle]

Each is timed as a fresh process, start-up included. The files (about 1 GB) go in a temporary folder.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

BASELINE = """
import sys, polars as pl
scores, key = (pl.read_csv(path, separator=" ", has_header=False) for path in sys.argv[1:])
scores.to_series(2).sort()
"""


def write_files(scores: Path, key: Path, count: int, shuffle: bool) -> None:
    """Every model against 5,000 tests, with 1% of targets."""
    import numpy as np
    import polars as pl

    random, trial = np.random.default_rng(0), np.arange(count)
    model, test = np.divmod(trial, 5000)
    target = model % 100 == test % 100
    frame = pl.DataFrame(
        {"model": model, "test": test, "target": target, "score": random.normal(3.0 * target).astype(np.float32)}
    ).with_columns(
        model=pl.format("speaker{}-enroll", "model"),
        test=pl.format("segment{}-test", "test"),
        target=pl.when("target").then(pl.lit("target")).otherwise(pl.lit("nontarget")),
    )
    frame.drop("score").write_csv(key, separator=" ", include_header=False)
    frame.drop("target").sample(fraction=1, shuffle=shuffle, seed=0).write_csv(
        scores, separator=" ", include_header=False
    )


def run(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak memory in GB of one Python process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {arguments}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10_000_000)
    parser.add_argument("--shuffle", action="store_true", help="write the scores in another order than the key")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scores, key = Path(folder, "scores.txt"), Path(folder, "key.txt")
        with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts from its parent's, so this one stays small
            pool.submit(write_files, scores, key, options.trials, options.shuffle).result()
        baseline = run("-c", BASELINE, scores, key)
        ours = run("-m", "wienervox", "evaluate", scores, "--trials", key, "--json")
    for name, (seconds, memory) in (("polars, read and sort", baseline), ("wienervox evaluate", ours)):
        print(f"{name:22} {seconds:6.2f} s {memory:6.2f} GB")
    print(f"{options.trials:,} trials: ratio {ours[0] / baseline[0]:.2f}")


if __name__ == "__main__":
    main()
