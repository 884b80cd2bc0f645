"""A trained model, and everything that can be asked of it."""

from wienervox.recognizer.facade import Recognizer, load

__all__ = ["Recognizer", "load"]
