"""Time `--help`, a cold `verify` and a warm `identify`, each against a floor measured in the same run.

    python benchmarks/latency.py MODEL FIRST_AUDIO SECOND_AUDIO [--speakers 10000] [--repeats 7]

Give two recordings of about 15 s. The gallery is filled with noisy copies of the first one's statistics, which cost
as much to score as real speakers do. It goes in a temporary folder, and takes about twice the memory that is printed.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import wienervox
from wienervox.gallery.store import transaction
from wienervox.gmm import Statistics
from wienervox.recognizer import Voiceprint


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def medians(jobs, repeats):
    """Each job's median time. They take turns, so that a busy moment falls on all alike; the first round is dropped."""
    return np.median([[seconds(job) for job in jobs] for _ in range(repeats + 1)][1:], axis=0)


def process(*words):
    return lambda: subprocess.run(words, check=True, stdout=subprocess.DEVNULL)


def fill(path, recognizer, voiceprint, speakers):
    random = np.random.default_rng(0)
    with transaction(path, recognizer, "create") as store:
        for number in range(speakers):
            noisy = (
                Statistics(own.counts, own.sums * (2 * random.random(own.sums.shape, np.float32)))
                for own in voiceprint.statistics
            )
            store.add(f"speaker-{number}", Voiceprint(tuple(noisy), voiceprint.front_fingerprint))


def report(name, time, floor_name, floor):
    print(f"{name:<16}{time:8.3f} s {time / floor:6.2f} x {floor_name} ({floor:.3f} s)", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("audio", nargs=2)
    parser.add_argument("--speakers", type=int, default=10000)
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    model, (first, second), command = arguments.model, arguments.audio, Path(sys.executable).with_name("wienervox")

    jobs = [
        process(sys.executable, "-c", "import numpy, scipy.linalg, soundfile"),
        process(command, "--help"),
        process(command, "verify", model, first, "--against", second),
    ]
    imports, helping, verifying = medians(jobs, arguments.repeats)
    report("--help", helping, "importing numpy, scipy.linalg and soundfile", imports)
    report("cold verify", verifying, "the same", imports)

    recognizer = wienervox.load(model)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "gallery").resolve()
        fill(path, recognizer, recognizer.enroll(first), arguments.speakers)
        gallery = wienervox.Gallery(path, recognizer)
        preparing = seconds(lambda: gallery.identify(second))
        cold = seconds(process(command, "identify", model, second, "--gallery", path))

        width = sum(int(np.prod(branch.aligner.shape)) for branch in recognizer.model.branches)
        matrix, vector = np.ones((arguments.speakers, width), np.float32), np.ones(width, np.float32)
        print(f"{arguments.speakers:,} speakers of {width:,} numbers: {matrix.nbytes / 1e9:.2f} GB in memory")
        # Not in turns: BLAS's threads spin for a while after a product, and would slow whatever came next.
        jobs = [lambda: gallery.identify(second), lambda: recognizer.enroll(second), lambda: matrix @ vector]
        warm, front_end, product = (medians([job], arguments.repeats)[0] for job in jobs)
        print(f"{'warm identify':<16}{warm:8.3f} s, of which the front end and statistics take {front_end:.3f} s")
        report("  the rest", warm - front_end, "one matrix-vector product", product)
        print(f"{'cold identify':<16}{cold:8.3f} s, and {preparing:.1f} s the first time after 'calibrate'")
        print(f"{'remove':<16}{seconds(lambda: gallery.remove('speaker-0')):8.3f} s")


if __name__ == "__main__":
    main()
