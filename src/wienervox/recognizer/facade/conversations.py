"""``Recognizer``'s jobs on recordings with any number of voices. Their code is imported on first use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from wienervox.audio.given import Audio, as_sources
from wienervox.recognizer.decisions import RuleOptions
from wienervox.recognizer.facade.speakers import SpeakerJobs
from wienervox.recognizer.facade.trained import PathLike
from wienervox.recognizer.voiceprint import Voiceprint
from wienervox.runtime.parallel import workers
from wienervox.storage.outputs import check_output

if TYPE_CHECKING:
    from wienervox.corpus.reader import CorpusLike
    from wienervox.recognizer.diarizing import Diarization, Namer
    from wienervox.recognizer.finding import Matches


class ConversationJobs(SpeakerJobs):
    """Telling who speaks when, and finding one person."""

    def diarize(
        self,
        audio: Audio | Sequence[Audio],
        *,
        speakers: int | None = None,
        gallery: "Namer | None" = None,
        rate: int | None = None,
        out: PathLike | None = None,
        force: bool = False,
    ) -> "Diarization":
        """Who speaks when. Where people speak at once, one of them gets the time.

        Parameters
        ----------
        audio, rate
            A recording or a list of them, as for ``enroll``. Channels that hold different sound are diarized apart.
        speakers
            How many people speak in each recording, if that is known.
        gallery
            A ``Gallery``. A voice that it identifies gets its name and log ratio.
        out
            A folder in which to write ``STEM.rttm`` for each recording, and ``report.html``.
        force
            Replace files there even if they are of another kind. An input of the job is never replaced.

        Raises
        ------
        InputError
            If a recording cannot be read, or ``out`` would destroy something.
        ModelError
            If the model does not take audio.

        Examples
        --------
        >>> for start, end, speaker, channel in model.diarize("meeting.wav")[0].turns:
        ...     print(start, end, speaker)
        """
        from wienervox.recognizer.diarizing import check_outputs, diarize

        sources = as_sources(audio, rate)
        if out is not None:
            check_outputs(out, sources, [self, gallery], force)
        with workers():
            found = diarize(self.model, sources, speakers, gallery)
        if out is not None:
            found.save(out, force=force)
        return found

    def find(
        self,
        corpus: "CorpusLike",
        against: Voiceprint | Audio | Sequence[Audio],
        *,
        rate: int | None = None,
        skip_bad: bool = False,
        out: PathLike | None = None,
        force: bool = False,
        **options: Unpack[RuleOptions],
    ) -> "Matches":
        """Where one person speaks in a corpus of long recordings, which may hold any number of voices.

        Parameters
        ----------
        corpus
            It needs no speaker labels.
        against, rate
            The person, as for ``verify``. ``Gallery.voiceprint`` gives an enrolled one.
        skip_bad
            Leave out the recordings that cannot be read, and name them in a warning.
        out, force
            As for ``score``, for a table that only its owner can read.
        **options
            Those of ``verify``, for the whole search: ``prior`` is the chance that the person is in the corpus
            (0.1 here), and ``false_accept_rate`` the share of searches that find a stranger.

        Raises
        ------
        InputError
            If a recording is unusable, the options cannot be met, or ``out`` would destroy something.
        ModelError
            If the model is not calibrated, or does not take audio.

        Examples
        --------
        >>> model.find("calls", against="anna.wav")[0]
        """
        from wienervox.corpus.reader import read_corpus
        from wienervox.recognizer.finding import COLUMNS, find, search_rule

        rule, recordings = search_rule(options), read_corpus(corpus, need_speakers=False)
        person = against if isinstance(against, Voiceprint) else as_sources(against, rate)
        if out is not None:
            check_output(out, "table", [self, recordings, person], force=force, header=COLUMNS)
        with workers():
            matches = find(self.model, rule, self.enroll(person), recordings, skip_bad)
        if out is not None:
            matches.save(out, force=force)
        return matches
