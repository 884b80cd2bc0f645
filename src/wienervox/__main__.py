"""``python -m wienervox``."""

from wienervox.cli import run

run()
