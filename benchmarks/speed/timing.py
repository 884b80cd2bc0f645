"""How every side is timed, and how it hands back what it found."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

_MOST_RUNS, _ENOUGH_SECONDS = 5, 2.5


def load(*names):
    """The inputs of those names."""
    return [np.load(f"{name}.npy") for name in names]


def timed(work, *arguments):
    """The seconds that ``work`` takes, and its value."""
    start = time.perf_counter()
    value = work(*arguments)
    return time.perf_counter() - start, value


def fastest(work, fresh=tuple):
    """The shortest time of ``work(*fresh())``, and its last value. Short work runs several times."""
    times = []
    while len(times) < _MOST_RUNS and sum(times) < _ENOUGH_SECONDS:
        value = None  # two results at once would count as the side's memory
        seconds, value = timed(work, *fresh())
        times.append(seconds)
    return min(times), value


def own_memory():
    """This process's peak resident bytes so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def outcome(seconds, count, memory, **outputs):
    """``count`` units of work in that many ``seconds`` and bytes, with the ``outputs`` that the check reads."""
    Path("outputs").mkdir(exist_ok=True)
    path = Path("outputs", f"{sys.argv[1]}.{sys.argv[2]}.{json.loads(sys.argv[3])['device']}.npz").absolute()
    np.savez(path, **outputs)
    return {"seconds": seconds, "count": float(count), "memory": memory, "outputs": str(path)}


def in_process(work, count, outputs, fresh=tuple):
    """The outcome of ``work`` that runs in this process. ``outputs`` makes named arrays of its value, untimed."""
    seconds, value = fastest(work, fresh)
    return outcome(seconds, count, own_memory(), **outputs(value))


def pipeline(*commands):
    """Run lists of arguments, each reading the one before. Returns the sum of their peak resident bytes."""
    with tempfile.TemporaryFile() as log:
        processes, stream, memory = [], subprocess.DEVNULL, 0
        for command in commands:
            output = log if command is commands[-1] else subprocess.PIPE
            processes.append(subprocess.Popen(list(map(str, command)), stdin=stream, stdout=output, stderr=log))
            if len(processes) > 1:
                stream.close()
            stream = processes[-1].stdout
        for process in processes:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode, memory = os.waitstatus_to_exitcode(status), memory + usage.ru_maxrss * 1024
        if any(process.returncode for process in processes):
            log.seek(0)
            raise SystemExit(f"{commands} failed:\n{log.read()[-3000:].decode(errors='replace')}")
    return memory


def spread(job, function, items):
    """``function`` of each item, on a thread for each core."""
    with ThreadPoolExecutor(job.cores) as pool:
        return list(pool.map(function, items))
