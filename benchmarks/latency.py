"""Time `--help`, a cold `verify` and a large gallery's commands, each against a floor measured in the same run.

    python benchmarks/latency.py MODEL FIRST_AUDIO SECOND_AUDIO [--beside COMMAND] [--speakers 10000] [--repeats 7]
        [--cpu-time]

Give two recordings of about 15 s. The gallery is filled with noisy copies of the first one's rows, which cost as much
to score as real speakers do. It goes in a temporary folder, and --speakers 0 leaves it out. --cpu-time suits a machine
that is busy with other work. --beside times another installation's cold verify on the same recordings, in turns with
ours, as in --beside "old/bin/wienervox verify old.model".
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

import wienervox
from wienervox.audio.given import as_sources
from wienervox.gallery import facade
from wienervox.gallery.transactions import write_or_create
from wienervox.runtime.parallel import slices


def cpu_time():
    """Of this process and of those that it has waited for."""
    return time.process_time() + os.times().children_user + os.times().children_system


def seconds(job, clock=time.perf_counter):
    start = clock()
    job()
    return clock() - start


def medians(jobs, repeats, clock=time.perf_counter):
    """Each job's median time. They take turns, so that a busy moment falls on all alike; the first round is dropped."""
    return np.median([[seconds(job, clock) for job in jobs] for _ in range(repeats + 1)][1:], axis=0)


def process(*words):
    """An installed package has its bytecode, so the first round may write that for a source tree."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    return lambda: subprocess.run(words, check=True, stdout=subprocess.DEVNULL, env=environment)


def command(*words):
    return process(sys.executable, "-m", "wienervox", *words)


def fill(store, model, cuts, speakers):
    random, header = np.random.default_rng(0), store.header
    row = np.frombuffer(cuts.to_bytes(model.encoders)[0], "<f4")
    for part in slices(speakers, 256):
        stored = np.zeros(part.stop - part.start, header.cut)
        noisy = row * (0.5 + random.random((len(stored), len(row)), np.float32))
        stored["frames"], stored["numbers"] = cuts.frames[0], header.packing.pack(noisy)
        for place, cut in enumerate(stored, part.start):
            store.put(place, f"speaker-{place}", cut.tobytes())


def report(name, time, floor_name, floor):
    print(f"{name:<16}{time:8.3f} s {time / floor:6.2f} x {floor_name} ({floor:.3f} s)", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("audio", nargs=2)
    parser.add_argument("--beside", type=shlex.split, metavar="COMMAND")
    parser.add_argument("--speakers", type=int, default=10000)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--cpu-time", action="store_true")
    arguments = parser.parse_args()
    model, (first, second), repeats = arguments.model, arguments.audio, arguments.repeats
    clock = cpu_time if arguments.cpu_time else time.perf_counter

    jobs = [
        process(sys.executable, "-c", "import numpy, scipy.linalg, soundfile"),
        command("--help"),
        command("verify", model, first, "--against", second),
    ]
    if arguments.beside:
        jobs.append(process(*arguments.beside, first, "--against", second))
    imports, helping, verifying, *beside = medians(jobs, repeats, clock)
    report("--help", helping, "importing numpy, scipy.linalg and soundfile", imports)
    report("cold verify", verifying, "the same", imports)
    if beside:
        report("cold verify", verifying, "the other installation's", *beside)
    if not arguments.speakers:
        return

    recognizer = wienervox.load(model)
    with tempfile.TemporaryDirectory() as folder:
        path, cuts = Path(folder, "gallery").resolve(), recognizer.enroll(first).cuts
        write_or_create(path, recognizer, lambda store: fill(store, recognizer.model, cuts, arguments.speakers))
        gallery = wienervox.Gallery(path, recognizer)
        preparing = seconds(lambda: gallery.identify(second), clock)
        [cold] = medians([command("identify", model, second, "--gallery", path)], min(repeats, 3), clock)

        width = sum(branch.enrolls.numbers for branch in recognizer.model.branches)
        matrix, vector = np.ones((arguments.speakers, width), np.float32), np.ones(width, np.float32)
        sizes = f"{path.stat().st_size / 1e6:,.0f} MB in the file, {matrix.nbytes / 1e6:,.0f} MB in memory"
        print(f"{arguments.speakers:,} speakers of {width:,} numbers: {sizes}")
        # The encoders take far longer than a small product and vary by more, so they are run once and left out.
        heard = facade.listen(recognizer.model, as_sources(second, None), recognizer.model.test_encoders)
        [warm] = medians([lambda: gallery.identify(second)], repeats, clock)
        with mock.patch.object(facade, "listen", lambda *_: heard):
            [rest] = medians([lambda: gallery.identify(second)], repeats, clock)
        # Not in turns: BLAS's threads spin for a while after a product, and would slow whatever came next.
        [product] = medians([lambda: matrix @ vector], repeats, clock)
        print(f"{'warm identify':<16}{warm:8.3f} s")
        report("  less encoders", rest, "one matrix-vector product", product)
        report("cold identify", cold, "a cold verify", verifying)
        print(f"{'  first time':<16}{preparing:8.3f} s, as after 'calibrate'")
        for name, job in {
            "remove": command("gallery", "remove", "speaker-0", "--gallery", path),
            "enroll": command("enroll", model, second, "--speaker", "new", "--gallery", path),
        }.items():
            print(f"{'cold ' + name:<16}{seconds(job, clock):8.3f} s")


if __name__ == "__main__":
    main()
