"""Time and peak memory of every command, and of its Python function, on very small and very large inputs.

    python benchmarks/extremes.py TRAIN EVAL [--work FOLDER [--only TEXT]]

Both are labelled corpora of audio, of some hours each. They are also cut into seconds, joined into hours and coded as
MP3. The longest lists are scored on synthetic embeddings of 400 dimensions. The Python time leaves out imports.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path

FRONT_END_OF_60 = "[front_end]\ncepstra = 20\ndeltas = 2\nkeep_c0 = true\n"
IMPORTS = """
import time, scipy.fft, scipy.linalg
from pathlib import Path
from wienervox import *
import wienervox.recognizer.corpus_jobs, wienervox.experiment.demo
start = time.perf_counter()
"""


def train(name, corpus, **options):
    words = " ".join(f"--{option.replace('_', '-')} {value}" for option, value in options.items())
    return f"train {corpus} --out {name} --force {words}", f"train({corpus!r}, out={name!r}, force=True, **{options})"


def score(model, corpus, trials):
    command = f"score {model} {corpus} --trials {trials} --out {trials}.scores"
    return command, f"load({model!r}).score({corpus!r}, {trials!r}, out='{trials}.scores')"


def embed(model, corpus):
    return f"embed {model} {corpus} --out vectors.npz", f"load({model!r}).embed({corpus!r}, out='vectors.npz')"


def verify(model, audio):
    return f"verify {model} {audio} --against plain.wav", f"load({model!r}).verify({audio!r}, 'plain.wav')"


def check(corpus):
    return f"check {corpus}", f"check({corpus!r})"


def evaluate(trials):
    return f"evaluate {trials}.scores --trials {trials}", f"evaluate('{trials}.scores', {trials!r})"


def enroll(audio):
    command = f"enroll default {audio} --gallery command.db --speaker {audio}"
    return command, f"Gallery('python.db', 'default').enroll({audio!r}, {audio!r})"


def identify(audio):
    return f"identify default {audio} --gallery command.db", f"Gallery('python.db', 'default').identify({audio!r})"


PLDA = {"preset": "paper", "system": "ivec-plda"}
# Each job's command and its Python. A job may need the files of one before it.
JOBS = {
    "`check`, TRAIN": check("train.tsv"),
    "`check`, an hour as MP3 at 44.1 kHz": check("mp3.tsv"),
    "`train`, the default": train("default", "train.tsv"),
    "`train`, i-vectors, 64 Gaussians, rank 100": train("small", "train.tsv", **PLDA, gaussians=64, total_rank=100),
    "`train`, i-vectors, the paper's sizes": train("paper", "train.tsv", **PLDA),
    "`train`, i-vectors, 2,048 Gaussians, 60 features, rank 600": train(
        "large", "train.tsv", **PLDA, gaussians=2048, total_rank=600, config="60.toml"
    ),
    "`train`, i-vectors, 64 Gaussians, 10,000 cuts of 1 s": train(
        "brief", "seconds.tsv", **PLDA, gaussians=64, total_rank=100
    ),
    "`train`, `gmm-stat`, 4 cuts of 1 h": train("long", "hours.tsv", preset="paper", system="gmm-stat"),
    "`train`, `gmm-ubm-zt`": train("frames", "train.tsv", preset="paper", system="gmm-ubm-zt"),
    "`train`, `jfa-full`": train("jfa", "train.tsv", preset="paper", system="jfa-full"),
    "`train`, PLDA on 200,000 embeddings": train("plda", "many.npz", system="ivec-plda"),
    "`calibrate`, the default on EVAL": (
        "calibrate default eval.tsv --out calibrated --force",
        "calibrate('default', 'eval.tsv', out='calibrated', force=True)",
    ),
    "`compare`, the paper's 13 systems": (
        "compare train.tsv eval.tsv --preset paper --out results",
        "compare('train.tsv', 'eval.tsv', preset='paper', out='results')",
    ),
    "`embed`, EVAL, 64 Gaussians": embed("small", "eval.tsv"),
    "`embed`, EVAL, 2,048 Gaussians": embed("large", "eval.tsv"),
    "`embed`, 10,000 cuts of 1 s": embed("paper", "seconds.tsv"),
    "`embed`, 4 cuts of 1 h": embed("paper", "hours.tsv"),
    "`embed`, an hour as MP3 at 44.1 kHz": embed("paper", "mp3.tsv"),
    **{
        f"`score`, {system}, {kind}": score(model, "eval.tsv", trials)
        for system, model in (("the default", "default"), ("`jfa-full`", "jfa"), ("`gmm-ubm-zt`", "frames"))
        for kind, trials in (("one trial", "one"), ("one trial a cut of EVAL", "sparse"), ("all its pairs", "dense"))
    },
    "`score`, PLDA, one trial": score("plda", "few.npz", "single"),
    "`score`, PLDA, 10 million dense trials": score("plda", "few.npz", "millions"),
    "`score`, PLDA, 200,000 trials among 200,000 cuts": score("plda", "many.npz", "scattered"),
    "`evaluate`, two trials": evaluate("two"),
    "`evaluate`, 10 million trials": evaluate("millions"),
    "`verify`, 1 s": verify("default", "second.wav"),
    "`verify`, 1 h": verify("default", "hour0.wav"),
    "`verify`, 1 h, `gmm-ubm-zt`": verify("frames", "hour0.wav"),
    "`verify`, 2,048 Gaussians": verify("large", "second.wav"),
    "`verify`, 2 minutes of MP3 at 44.1 kHz": verify("default", "0.mp3"),
    "`enroll`, 1 s": enroll("second.wav"),
    "`enroll`, 1 h": enroll("hour0.wav"),
    "`identify`, 1 s": identify("second.wav"),
    "`identify`, 1 h": identify("hour1.wav"),
    "`gallery list`": ("gallery list --gallery command.db", "Gallery('python.db').speakers()"),
    "`gallery remove`": ("gallery remove second.wav --gallery command.db", "Gallery('python.db').remove('second.wav')"),
    "`info`": ("info default", "load('default').info()"),
    "`demo`": ("demo --out demo", "wienervox.experiment.demo.run_demo(Path('demo'))"),
}


def write_audio(training, evaluation):
    import numpy as np
    import polars as pl
    import soundfile
    import soxr

    import wienervox
    from wienervox.audio.reader import read_pieces

    def write(name, cuts):
        """``cuts`` are samples at 16 kHz with their labels."""
        rows, paths = [], (f"{name}/{number}.wav" for number in range(10**9))
        Path(name).mkdir()
        for path, (samples, cut) in zip(paths, cuts, strict=False):
            soundfile.write(path, samples, 16000)
            rows.append({"id": path, "path": path, "speaker": cut.speaker, "session": cut.session})
        pl.DataFrame(rows, infer_schema_length=None).write_csv(f"{name}.tsv", separator="\t")
        return [row["id"] for row in rows]

    def read(corpus):
        return [
            (np.concatenate(list(read_pieces(cut.source, 16000))), cut) for cut in wienervox.read_corpus(corpus).cuts
        ]

    cuts, ids = read(training), write("eval", read(evaluation))
    write("train", cuts)
    seconds = [
        (second, cut)
        for samples, cut in cuts
        for second in samples[: len(samples) // 16000 * 16000].reshape(-1, 16000)
        if (second.reshape(100, -1).std(axis=1) > 0.2 * samples.std()).mean() > 0.6  # mostly speech
    ]
    write("seconds", seconds[:10_000])
    soundfile.write("plain.wav", cuts[0][0], 16000)
    soundfile.write("second.wav", seconds[0][0], 16000)
    hours = np.resize(np.concatenate([samples for samples, _ in cuts]), (4, 3600 * 16000))
    for number, hour in enumerate(hours):
        soundfile.write(f"hour{number}.wav", hour, 16000)
    for number, part in enumerate(hours[0].reshape(30, -1)):
        soundfile.write(f"{number}.mp3", soxr.resample(part, 16000, 44100), 44100)
    Path("hours.tsv").write_text("path\n" + "".join(f"hour{number}.wav\n" for number in range(4)))
    Path("mp3.tsv").write_text("path\n" + "".join(f"{number}.mp3\n" for number in range(30)))
    Path("60.toml").write_text(FRONT_END_OF_60)
    Path("one").write_text(f"{ids[0]} {ids[1]}\n")
    Path("sparse").write_text("".join(f"{model} {test}\n" for model, test in zip(ids, ids[::-1], strict=True)))
    Path("dense").write_text("".join(f"{model} {test}\n" for model in ids for test in ids))


def write_embeddings():
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    for name, count in (("few", 3163), ("many", 200_000)):
        speakers = np.arange(count) // 4
        vectors = rng.standard_normal((count, 400), np.float32)[speakers] + rng.standard_normal(
            (count, 400), np.float32
        )
        np.savez(name, ids=np.arange(count).astype(str), vectors=vectors, speakers=speakers.astype(str))
    lists = {
        "single": ([0], [1]),
        "two": ([0, 0], [1, 4]),
        "millions": np.divmod(np.arange(3163**2), 3163),
        "scattered": rng.integers(200_000, size=(2, 200_000)),
    }
    for name, (models, tests) in lists.items():
        frame = pl.DataFrame({"model": models, "test": tests}).unique(maintain_order=True)
        same = pl.when(pl.col("model") // 4 == pl.col("test") // 4)
        frame = frame.with_columns(same.then(pl.lit("target")).otherwise(pl.lit("nontarget")))
        frame.write_csv(name, separator=" ", include_header=False)
    Path("two.scores").write_text("0 1 1.0\n0 4 -1.0\n")


def measure(command, code):
    """The command's seconds and its largest process's peak megabytes, and the seconds of the Python."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        child = subprocess.Popen([sys.executable, "-m", "wienervox", *command.split()], stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(f"wienervox {command} failed:\n{log.read()[-2000:].decode()}")
    inside = subprocess.check_output([sys.executable, "-c", f"{IMPORTS}{code}\nprint(time.perf_counter() - start)"])
    return seconds, float(inside), usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", nargs=2, type=lambda path: str(Path(path).absolute()), metavar="CORPUS")
    parser.add_argument("--work", help="keep the inputs and models (some GB) in this folder, for later runs too")
    parser.add_argument("--only", default="", help="run the jobs with this in their name; the models must be in --work")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (folder := Path(options.work or temporary)).mkdir(exist_ok=True)
        with chdir(folder):
            if not Path("two.scores").exists():
                # In another process, since a child's peak memory is never reported below its parent's.
                with ProcessPoolExecutor(1) as other:
                    other.submit(write_audio, *options.corpora).result()
                    other.submit(write_embeddings).result()
            print("| Job | Command, s | Python, s | Peak memory, MB |\n|---|--:|--:|--:|")
            for name, job in JOBS.items():
                if options.only in name:
                    print("| {} | {:.2f} | {:.2f} | {:,.0f} |".format(name, *measure(*job)), flush=True)


if __name__ == "__main__":
    main()
