"""A trained model, and everything that can be asked of it."""

from wienervox.recognizer.facade import Recognizer, load
from wienervox.recognizer.info import ModelInfo
from wienervox.recognizer.results import Candidate, Identification, Verification
from wienervox.recognizer.voiceprint import Voiceprint

__all__ = ["Candidate", "Identification", "ModelInfo", "Recognizer", "Verification", "Voiceprint", "load"]
