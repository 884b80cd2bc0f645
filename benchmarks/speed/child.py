"""Calling a function of this benchmark in a new process, under any Python, with the job's folder as its directory."""

import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace


def call(job, module, function, python=None):
    """``module.function(job)``. The job and the answer travel as JSON."""
    with tempfile.NamedTemporaryFile(dir=job.folder) as answer:
        command = [python or job.python, __file__, module, function, json.dumps(vars(job)), answer.name]
        subprocess.run(command, cwd=job.folder, stdout=sys.stderr, check=True)
        return json.load(answer)


def need(job, *functions, module="material"):
    """Have those inputs made, unless they were. Their time and memory then count for no side."""
    for function in functions:
        done = Path(job.folder, f"{module}.{function}.done")
        if not done.exists():
            call(job, module, function)
            done.touch()


if __name__ == "__main__":
    module, function, job, answer = sys.argv[1:]
    result = getattr(importlib.import_module(module), function)(SimpleNamespace(**json.loads(job)))
    Path(answer).write_text(json.dumps(result))
