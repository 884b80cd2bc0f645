"""Time and peak memory of every command, and of its Python function, on very small and very large inputs.

    python benchmarks/extremes.py TRAIN EVAL [--work FOLDER]
        [--default MODEL] [--only PATTERN...] [--no-python PATTERN] [--list] [--cpu-time]

Both are labelled corpora of audio, of some hours each. They are also cut into seconds, joined into hours and coded as
MP3. The longest lists are scored on synthetic embeddings of 400 dimensions. The Python time leaves out imports.
`--only 'small:|large:' --default MODEL` runs the starter's jobs and those on conversations, galleries and cases, in a
few minutes. `--only small: pretrained` runs the quick ones among them that need no trained model.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path

from extreme_inputs import write_embeddings, write_large_audio, write_small_audio
from extreme_jobs import JOBS

IMPORTS = """
import time, scipy.fft, scipy.linalg
from pathlib import Path
from wienervox import *
import wienervox.recognizer.corpus_jobs, wienervox.experiment.demo
"""
CPU_TIME = "sum(__import__('os').times()[:4])"  # of a process, and of the helpers that it has waited for


def measure(command, code, cpu_time):
    """The command's seconds, those of any Python ``code`` as text, and the peak MB of the command's largest process."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        child = subprocess.Popen([sys.executable, "-m", "wienervox", *command.split()], stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = usage.ru_utime + usage.ru_stime if cpu_time else time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(f"wienervox {command} failed:\n{log.read()[-2000:].decode()}")
    if code is None:
        return seconds, "", usage.ru_maxrss / 1024
    now = CPU_TIME if cpu_time else "time.perf_counter()"
    inside = subprocess.check_output([sys.executable, "-c", f"{IMPORTS}start = {now}\n{code}\nprint({now} - start)"])
    return seconds, f"{float(inside):.2f}", usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", nargs=2, type=lambda path: str(Path(path).absolute()), metavar="CORPUS")
    parser.add_argument("--work", help="keep the inputs and models (some GB) in this folder, for later runs too")
    parser.add_argument("--default", type=Path, metavar="MODEL", help="a default model, if its `train` job is not run")
    parser.add_argument(
        "--only",
        nargs="+",
        default=[],
        metavar="PATTERN",
        help="run the jobs whose names match all these regular expressions; what earlier jobs make must be in --work",
    )
    parser.add_argument("--no-python", metavar="PATTERN", help="time only the command of the jobs that match this")
    parser.add_argument("--list", action="store_true", help="print the names of the jobs, and run none")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy with other work")
    options = parser.parse_args()
    if not (jobs := {name: job for name, job in JOBS.items() if all(re.search(each, name) for each in options.only)}):
        parser.error("No job's name matches all of that. --list prints the names.")
    if options.list:
        print(*jobs, sep="\n")
        return
    writers = {"talk.tsv": write_small_audio}  # by the file that each writes last
    if not all(re.search("small:|large:", name) for name in jobs):
        writers |= {"dense": write_large_audio, "two.scores": write_embeddings}
    with tempfile.TemporaryDirectory() as temporary:
        (folder := Path(options.work or temporary)).mkdir(exist_ok=True)
        if options.default:
            shutil.copy(options.default, folder / "default")
        os.environ["PYTHONDONTWRITEBYTECODE"] = ""  # an installed package has its bytecode
        with chdir(folder):
            # In another process, since a child's peak memory is never reported below its parent's.
            with ProcessPoolExecutor(1) as other:
                for last, writer in writers.items():
                    if not Path(last).exists():
                        other.submit(writer, *options.corpora).result()
            print("| Job | Command, s | Python, s | Peak memory, MB |\n|---|--:|--:|--:|")
            for name, (command, code) in jobs.items():
                twin = None if options.no_python and re.search(options.no_python, name) else code
                figures = measure(command, twin, options.cpu_time)
                print("| {} | {:.2f} | {} | {:,.0f} |".format(name, *figures), flush=True)


if __name__ == "__main__":
    main()
