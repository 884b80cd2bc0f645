"""Write an evaluation corpus in which each condition of conditions.py is on both sides of a trial, and on one.

    python benchmarks/degraded_corpus.py EVAL.tsv OUT

OUT gets eval.tsv, the audio, and trials-1c.txt, whose ids start with their condition.
"""

import argparse
import csv
import zlib
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import combinations
from pathlib import Path

import numpy as np
import soundfile
from conditions import CONDITIONS

CUTS, SESSIONS = 3, 3  # kept of each session, and of each speaker


def choose(table):
    sessions = defaultdict(lambda: defaultdict(list))
    with table.open(newline="") as lines:
        for row in csv.DictReader(lines, delimiter="\t"):
            sessions[row["speaker"]][row["session"]].append(row)
    return [row for own in sessions.values() for rows in list(own.values())[:SESSIONS] for row in rows[:CUTS]]


def write_copies(row, source, out):
    samples, rate = soundfile.read(source / row["path"])
    rows = []
    for name, degrade in {"clean": lambda samples, *_: samples, **CONDITIONS}.items():
        cut = f"{name}/{row['id']}"
        wave = degrade(samples, rate, np.random.default_rng(zlib.crc32(cut.encode())))
        (out / cut).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(out / f"{cut}.wav", wave / max(np.abs(wave).max(), 1), rate, "PCM_16")
        rows.append(row | {"id": cut, "path": f"{cut}.wav"})
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="columns id, path, speaker, session and gender")
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    rows = choose(options.table)
    with ProcessPoolExecutor() as pool:
        copies = pool.map(write_copies, rows, [options.table.parent] * len(rows), [options.out] * len(rows))
        written = [copy for own in copies for copy in own]
    with (options.out / "eval.tsv").open("w", newline="") as lines:
        writer = csv.DictWriter(lines, list(written[0]), delimiter="\t", lineterminator="\n")
        writer.writeheader()
        writer.writerows(written)
    pairs = [
        (model["id"], test["id"], "target" if model["speaker"] == test["speaker"] else "nontarget")
        for model, test in combinations(rows, 2)
        if model["gender"] == test["gender"]
        and (model["speaker"], model["session"]) != (test["speaker"], test["session"])
    ]
    sides = [("clean", "clean")] + [(first, name) for name in CONDITIONS for first in (name, "clean")]
    trials = (f"{first}/{model} {second}/{test} {label}\n" for first, second in sides for model, test, label in pairs)
    (options.out / "trials-1c.txt").write_text("".join(trials))


if __name__ == "__main__":
    main()
