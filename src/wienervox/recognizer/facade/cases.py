"""``Recognizer``'s forensic job. Its code is imported on first use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from wienervox.audio.given import Audio, as_source, as_sources
from wienervox.recognizer.facade.trained import PathLike, Trained
from wienervox.runtime.parallel import workers

if TYPE_CHECKING:
    from wienervox.corpus.reader import CorpusLike
    from wienervox.recognizer.case.result import Case


class CaseJobs(Trained):
    """Reporting on a case."""

    def case(
        self,
        questioned: Audio,
        known: Audio | Sequence[Audio],
        population: "CorpusLike",
        *,
        rate: int | None = None,
        skip_bad: bool = False,
        out: PathLike | None = None,
        force: bool = False,
        command: str | None = None,
    ) -> "Case":
        """A forensic case's likelihood ratio, calibrated and validated on a population, or why there is none.

        Parameters
        ----------
        questioned, known, rate
            One recording, and the known speaker's recordings from other occasions, as for ``enroll``.
        population
            Labelled audio of at least 20 other people who could be the speaker, with several sessions for most.
        skip_bad
            Leave out the population's unusable cuts, and list them.
        out, force
            As for ``diarize``, for a folder in which to write ``report.html`` and ``case.json``.
        command
            What the report gives as the way to run it again. By default, this call.

        Raises
        ------
        InputError
            If a recording is unusable, one of the case's is in the population, or ``out`` would destroy something.
        ModelError
            If the model does not take audio, or the population is not audio.

        Examples
        --------
        >>> model.case("call.wav:B", ["interview.wav@30-95"], "population.tsv", out="case").log10_lr
        """
        from wienervox.corpus.reader import read_corpus
        from wienervox.recognizer.case.job import run_case
        from wienervox.recognizer.case.result import check_outputs

        test, enrolled, corpus = as_source(questioned, rate), as_sources(known, rate), read_corpus(population)
        if out is not None:
            check_outputs(out, [self, test, enrolled, corpus], force)
        with workers():
            found = run_case(self, test, enrolled, corpus, skip_bad, command)
        if out is not None:
            found.save(out, force=force)
        return found
