"""``Recognizer``'s jobs on one speaker's recordings."""

from collections.abc import Sequence
from typing import Unpack

from wienervox.audio.given import Audio, as_source, as_sources
from wienervox.encoders.base import AnyEncoder
from wienervox.errors import ModelError
from wienervox.progress import log
from wienervox.recognizer.answers import Verification
from wienervox.recognizer.decisions import Rule, RuleOptions
from wienervox.recognizer.facade.trained import Trained
from wienervox.recognizer.verification import decide_pair
from wienervox.recognizer.voiceprint import Heard, Voiceprint, listen, voiceprint_encoders
from wienervox.runtime.parallel import side_by_side, workers


class SpeakerJobs(Trained):
    """Enrolling a speaker, and verifying a recording against them."""

    def enroll(self, audio: Voiceprint | Audio | Sequence[Audio], *, rate: int | None = None) -> Voiceprint:
        """One speaker's voiceprint. A recording that is given twice counts once.

        Parameters
        ----------
        audio
            A recording or a list of them. Each is ``path[:CHANNEL][@START-END,...]``, the bytes of a file, an open
            binary file, an array (samples,) or (samples, channels), or an (array, rate) pair.
        rate
            The sample rate in Hz of arrays that come without one.

        Raises
        ------
        InsufficientSpeechError
            If one recording holds no speech, or all together hold under 0.4 s.
        AudioError
            If one cannot be read.
        ModelError
            If the model does not take audio, or ``audio`` is another model's voiceprint.
        """
        with workers():
            heard = self._listen(audio, rate, voiceprint_encoders(self.model))
        if heard.obstacle:
            raise heard.obstacle
        for note in heard.notes:
            log.warning("%s", note)
        return heard.voiceprint

    def _listen(
        self, audio: Voiceprint | Audio | Sequence[Audio], rate: int | None, encoders: Sequence[AnyEncoder]
    ) -> Heard:
        if not isinstance(audio, Voiceprint):
            return listen(self.model, as_sources(audio, rate), encoders)
        if audio.front_fingerprint != self.front_fingerprint:
            raise ModelError("This voiceprint was made by another model. Enroll its recordings with this one.")
        return Heard(audio)

    def verify(
        self,
        audio: Audio,
        against: Voiceprint | Audio | Sequence[Audio],
        *,
        rate: int | None = None,
        **options: Unpack[RuleOptions],
    ) -> Verification:
        """Whether the speaker in one recording is the one in others. Too little speech is a decision, not an error.

        Parameters
        ----------
        audio
            One recording, in any form that ``enroll`` takes.
        against
            A voiceprint, or what ``enroll`` takes.
        rate
            The sample rate in Hz of arrays that come without one.
        **options
            The threshold follows from ``prior`` (0.01), ``cost_miss`` and ``cost_false_accept`` (1 each), or else from
            ``false_accept_rate``.

        Raises
        ------
        InputError
            If a recording cannot be read, or the options cannot be met.
        ModelError
            As for ``enroll``.

        Examples
        --------
        >>> result = model.verify("new.wav", against=["first.wav", "second.wav"])
        >>> result.decision, result.llr
        """
        rule, source = Rule.of(options), as_source(audio, rate)
        with workers():
            enrolled, test = side_by_side(
                lambda: self._listen(against, rate, self.model.encoders),
                lambda: listen(self.model, [source], self.model.test_encoders),
            )
            return decide_pair(self.model, rule, test, enrolled)
