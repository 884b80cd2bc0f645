"""Enrolled speakers in one file."""

from wienervox.gallery.facade import Gallery
from wienervox.gallery.store import Speaker

__all__ = ["Gallery", "Speaker"]
