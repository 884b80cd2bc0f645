"""Time and peak memory of commands on very small and very large inputs, through the command line and from Python.

    python benchmarks/extremes.py MODEL AUDIO

MODEL is a model of audio, and AUDIO a recording of speech, which is cut short, repeated and recoded. The lists are
scored on synthetic embeddings of 400 dimensions. The Python time leaves out imports.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PREPARE = """
import sys, numpy as np, polars as pl, soundfile, soxr, wienervox
samples, rate = soundfile.read(sys.argv[1], dtype="float32")
soundfile.write("plain.wav", samples, rate)
soundfile.write("second.wav", samples[rate : 2 * rate], rate)
soundfile.write("hour.wav", np.resize(samples, 3600 * rate), rate)
soundfile.write("minutes.mp3", soxr.resample(np.resize(samples, 120 * rate), rate, 44100), 44100)
rng = np.random.default_rng(0)
for name, count in (("few", 3163), ("many", 200_000)):
    vectors = rng.standard_normal((count // 4 + 1, 400), np.float32).repeat(4, axis=0)[:count]
    vectors += rng.standard_normal(vectors.shape, np.float32)
    np.savez(name, ids=np.arange(count).astype(str), vectors=vectors, speakers=(np.arange(count) // 4).astype(str))
wienervox.train("few.npz", system="ivec-plda", out="plda.model")
lists = {"one": ([0], [1]), "dense": np.divmod(np.arange(3163**2), 3163)}
lists["sparse"] = rng.integers(200_000, size=(2, 200_000))
for name, (models, tests) in lists.items():
    frame = pl.DataFrame({"model": models, "test": tests}).unique(maintain_order=True)
    frame.write_csv(name, separator=" ", include_header=False)
"""
TIMED = """
import sys, time, scipy.fft, scipy.linalg, wienervox, wienervox.corpus.reader, wienervox.recognizer.corpus_jobs
command, model, first, _, second = sys.argv[1:6]
start, model = time.perf_counter(), wienervox.load(model)
model.verify(first, second) if command == "verify" else model.score(first, second, out="scores")
print(time.perf_counter() - start)
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=lambda path: Path(path).absolute())
    parser.add_argument("audio", type=lambda path: Path(path).absolute())
    options = parser.parse_args()
    cases = {
        f"`verify`, {name}": ["verify", options.model, audio, "--against", "plain.wav"]
        for name, audio in (
            ("1 s", "second.wav"),
            ("1 hour", "hour.wav"),
            ("2 minutes of MP3 at 44.1 kHz", "minutes.mp3"),
        )
    } | {
        f"`score`, {name}": ["score", "plda.model", corpus, "--trials", trials, "--out", "scores"]
        for name, corpus, trials in (
            ("one trial", "few.npz", "one"),
            ("10 million dense trials", "few.npz", "dense"),
            ("200,000 trials among 200,000 cuts", "many.npz", "sparse"),
        )
    }
    print("| Job | Command, s | Python, s | Peak memory, MB |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-c", PREPARE, options.audio], cwd=folder, check=True)
        for name, arguments in cases.items():
            start = time.perf_counter()
            child = subprocess.Popen(
                [sys.executable, "-m", "wienervox", *arguments], cwd=folder, stdout=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
            if status:
                sys.exit(f"{name} failed.")
            inside = float(subprocess.check_output([sys.executable, "-c", TIMED, *arguments], cwd=folder))
            print(f"| {name} | {seconds:.2f} | {inside:.2f} | {usage.ru_maxrss / 1024:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
