"""Functions for the cluster tests, in a module that their workers can import."""

import os

from threadpoolctl import threadpool_info

import wienervox
from wienervox.device import device_name
from wienervox.parallel import job_count


def describe_worker(shard, shared):
    blas = max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
    return [(os.getpid(), blas, job_count(), device_name())]


def load_model(name, folder):
    return wienervox.load(folder / name)


def die(shard, shared):
    os._exit(1)
