import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import wienervox
from wienervox.experiment.voices import synthesize_corpus


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """A corpus of synthetic speech: 12 speakers with 6 cuts each."""
    return synthesize_corpus(tmp_path_factory.mktemp("voices"), speakers=12, sessions=3, cuts=2, seconds=4, seed=1)


@pytest.fixture(scope="session")
def train_and_score(table):
    """Trains a small model on ``table``, and gives its scores for pairs of those cuts."""
    ids = [cut.id for cut in wienervox.read_corpus(table).cuts]
    trials = [(model, test) for model in ids[::12] for test in ids[1::4]]

    def run(system, **more):
        sizes = {"gaussians": 8, "speaker_rank": 3, "channel_rank": 4, "total_rank": 8}
        return np.asarray(wienervox.train(table, system=system, **sizes, **more).score(table, trials))

    return run


@pytest.fixture
def spawn():
    """Starts ``python ARGUMENTS``. Whatever still runs after the test is killed."""
    started = []

    def start(*arguments, **options):
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True} | options
        started.append(subprocess.Popen([sys.executable, *map(str, arguments)], **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def freeze_when():
    """Lets a process run in short steps, and leaves it stopped at the first after which ``reached()``."""

    def freeze(process, reached):
        while True:
            process.send_signal(signal.SIGSTOP)
            if reached():
                return
            assert process.poll() is None, process.stderr and process.stderr.read()
            process.send_signal(signal.SIGCONT)
            time.sleep(0.002)

    return freeze
