"""A trained model, and everything that can be asked of it."""

from wienervox.recognizer.answers import Verification
from wienervox.recognizer.facade import Recognizer, load
from wienervox.recognizer.info import ModelInfo
from wienervox.recognizer.voiceprint import Voiceprint

__all__ = ["ModelInfo", "Recognizer", "Verification", "Voiceprint", "load"]
