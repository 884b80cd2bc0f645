"""Estimates of memory and disk, so that a job that cannot fit is refused before it starts."""


def check_subspace_memory(name: str, shape: tuple[int, int], rank: int) -> None:
    """x"""


def check_resources(*_: object) -> None:
    """x"""
