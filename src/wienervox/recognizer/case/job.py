"""The steps of a case: hear its recordings, cut the population to match, validate, and give or withhold the ratio."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from wienervox.audio.source import Samples, Source
from wienervox.corpus.corpus import Corpus
from wienervox.encoders.cepstra import FrontEnd
from wienervox.encoders.encoded import Encoded
from wienervox.encoders.passes import SHORTEST_SIDE, check_corpus, encode_sources, too_little_speech
from wienervox.encoders.spectrum import FRAME_RATE
from wienervox.errors import InputError
from wienervox.metrics import cllr, min_cllr
from wienervox.metrics.resampling import interval
from wienervox.model.groups import Groups
from wienervox.model.planning import check_usable
from wienervox.model.trial_blocks import TrialPlan
from wienervox.recognizer.case.checks import Compared, check_duration, score_plan
from wienervox.recognizer.case.population import (
    MAX_SPEAKERS,
    Part,
    Pattern,
    Speaker,
    Trials,
    affordable,
    cut_speaker,
    pair_up,
    population_band,
    sessions_by_speaker,
)
from wienervox.recognizer.case.recordings import Exhibit, check_length, sha256_of
from wienervox.recognizer.case.result import Case, Check
from wienervox.recognizer.case.sound import SAME_SOUND, Conditions, shared_sound
from wienervox.recognizer.facade.trained import Trained
from wienervox.recognizer.voiceprint import check_takes_audio, counted
from wienervox.report.page import versions
from wienervox.runtime.parallel import map_threads
from wienervox.runtime.processes import map_audio
from wienervox.scoring.validation import Validation
from wienervox.storage.outputs import among_inputs

# With fewer, the bounds allow hardly any ratio, and Cllr says more about the draw of speakers than about the system.
FEWEST_SPEAKERS, FEWEST_TARGET_SPEAKERS = 20, 10
_LN10 = float(np.log(10))


def run_case(
    recognizer: Trained,
    questioned: Source | Samples,
    known: list[Source | Samples],
    corpus: Corpus,
    skip_bad: bool,
    command: str | None,
) -> Case:
    """``Recognizer.case``, which describes the parameters and the errors, without its files."""
    model, inputs = recognizer.model, [recognizer, questioned, known, corpus]
    check_takes_audio(model)
    check_corpus(corpus, model.encoders[0])
    check_length("questioned", [questioned])
    check_length("known", known)
    _refuse_case_files(corpus, [questioned, *known])
    front_end = cast(FrontEnd, model.encoders[0].front_end)
    *enrolled, test = map_threads(lambda source: Exhibit.read(source, front_end), [*known, questioned])
    enrolled = list({_identity(each): each for each in enrolled}.values())  # one that is given twice counts once
    for name, side in (questioned, [test]), ("The known side", enrolled):
        if (seconds := sum(each.seconds for each in side)) < SHORTEST_SIDE:
            raise too_little_speech(name, seconds * FRAME_RATE, SHORTEST_SIDE)
    gendered = ", and of the known speaker's gender" * any(cut.gender for cut in corpus.cuts)
    case = Case(
        propositions={
            "same": "The speaker in the questioned recording is the known speaker.",
            "different": f"The speaker in the questioned recording is somebody else, from the population that "
            f"{corpus.name} represents{gendered}.",
        },
        questioned=test.as_dict(),
        known=[each.as_dict() for each in enrolled],
        population={"name": corpus.name},
        model={
            "file": recognizer.path and str(recognizer.path),
            "summary": recognizer.summary,
            "fingerprint": recognizer.fingerprint,
        },
        versions=versions(),
        command=command or f"Recognizer.case({str(questioned)!r}, {list(map(str, known))!r}, {corpus.name!r})",
        inputs=inputs,
    )
    if crowded := tuple(filter(None, map_threads(lambda each: each.other_voices(model), [test, *enrolled]))):
        return replace(case, withheld=crowded)
    if shared := [Check("Shared sound", False, finding) for finding in _shared(test, enrolled, front_end.rate)]:
        return _with_checks(case, shared)
    return _against_population(case, recognizer, [*enrolled, test], corpus, skip_bad)


def _identity(exhibit: Exhibit) -> object:
    source = exhibit.source
    return exhibit.sha256, (source.channel, source.spans) if isinstance(source, Source) else (None, ())


def _in_population(name: object, corpus: Corpus) -> InputError:
    return InputError(
        f"{name} is a recording of the case, and is also in {corpus.name}. The population must be other people: take "
        "all of that speaker's recordings out of it."
    )


def _refuse_case_files(corpus: Corpus, sources: Sequence[Source | Samples]) -> None:
    for path in among_inputs([Path(each.path) for each in sources if isinstance(each, Source)], corpus):
        raise _in_population(path, corpus)


def _shared(test: Exhibit, enrolled: Sequence[Exhibit], rate: int) -> Iterator[str]:
    """A sentence for each known recording that is from the questioned one's file, or holds some of its sound."""
    for each in enrolled:
        if each.sha256 == test.sha256:
            yield (
                f"{test.source} and {each.source} are from one recording, whose room and line can make strangers "
                "match. Only different occasions are validated, so give a known recording from another."
            )
        elif shared_sound(test.samples, each.samples, rate) > SAME_SOUND:
            yield (
                f"{test.source} and {each.source} hold the very same sound, such as an excerpt, a recorded prompt or a "
                "tune, which can make strangers match. Choose spans without it with path@START-END."
            )


def _with_checks(case: Case, checks: Sequence[Check], *more: str) -> Case:
    """``case`` with those ``checks`` of its audio. Each that fails withholds the ratio, as do ``more`` reasons."""
    outside = [f"The case lies outside what was validated. {each.finding}" for each in checks if not each.within]
    return replace(case, checks=tuple(checks), withheld=(*more, *outside))


def _too_small(case: Case, found: str) -> Case:
    reason = (
        f"The population is too small: it has {found}. It needs {FEWEST_SPEAKERS} speakers, of whom "
        f"{FEWEST_TARGET_SPEAKERS} have enough speech in two or more sessions."
    )
    return replace(case, withheld=(reason,))


def _against_population(
    case: Case, recognizer: Trained, exhibits: list[Exhibit], corpus: Corpus, skip_bad: bool
) -> Case:
    """Go on with a ``case`` whose ``exhibits`` can be compared. The questioned one is the last."""
    model, by_speaker = recognizer.model, sessions_by_speaker(corpus)
    if len(by_speaker) < FEWEST_SPEAKERS:
        return _too_small(case, counted(len(by_speaker), "speaker"))
    front_end = cast(FrontEnd, model.encoders[0].front_end)
    band, encoders = (
        population_band(list(by_speaker.values()), front_end),
        [*model.test_encoders, Conditions(front_end)],
    )
    parts, rate = [Part(each.seconds, each.band & band) for each in exhibits], front_end.rate
    limited = [Samples(part.band.limit(each.samples, rate), rate) for part, each in zip(parts, exhibits, strict=True)]
    cuts, problems = encode_sources(limited, encoders)
    for number, problem in problems.items():
        raise type(problem)(f"{exhibits[number].source} is unusable in the band of {parts[number].band}. {problem}")

    pattern = Pattern(affordable(parts[:-1]), affordable(parts[-1:])[0], front_end, encoders, model.signatures)
    shards = [[(place, *cut) for place, own in enumerate(sessions) for cut in own] for sessions in by_speaker.values()]
    speakers = list(map_audio(cut_speaker, shards, pattern, "Cutting the population"))
    skipped = check_usable(corpus, {row: why for each in speakers for row, why in each.problems.items()}, skip_bad)
    record = {"name": corpus.name, "skipped": skipped} | _hashes(corpus, speakers, exhibits)
    case = replace(case, population=record, notes=tuple(_notes(corpus, speakers)))

    trials = pair_up([each for each in speakers if not each.trained_on])
    pairs = np.empty((2, 0), int) if trials is None else trials.speakers
    count, repeated = len(np.unique(pairs)), len(np.unique(pairs[0, pairs[0] == pairs[1]]))
    if trials is None or count < FEWEST_SPEAKERS or repeated < FEWEST_TARGET_SPEAKERS:
        return _too_small(case, f"{counted(count, 'usable speaker')}, and {repeated} with two such sessions")
    bands = " or ".join(dict.fromkeys(str(part.band) for part in parts[:-1]))
    checks = [
        check_duration(side, sum(part.seconds for part in own), float(np.median(frames)) / FRAME_RATE)
        for side, own, frames in (
            ("questioned", parts[-1:], trials.cuts.frames[trials.tests]),
            ("known", parts[:-1], trials.plan.models.sums(trials.cuts.frames)),
        )
    ]
    finding = f"In the case and the population alike, questioned speech has {parts[-1].band}, and known speech {bands}."
    checks.append(Check("Band", True, finding))
    case = replace(case, population=record | {"speakers": count})
    return _weigh(case, recognizer, cuts, trials, checks, Conditions(front_end))


def _hashes(corpus: Corpus, speakers: Sequence[Speaker], exhibits: Sequence[Exhibit]) -> dict[str, Any]:
    """The hash of each file that was read, and of all those. Raises ``InputError`` if one is a copy of the case's."""
    cuts = [corpus.cuts[row] for speaker in speakers for row in speaker.read]
    sources = {each.source.path if isinstance(each.source, Source) else each.id: each.source for each in cuts}
    files = dict(zip(sources, map_threads(sha256_of, cast(Any, sources.values())), strict=True))
    for exhibit in exhibits:
        if exhibit.sha256 in files.values():
            raise _in_population(exhibit.source, corpus)
    return {"sha256": hashlib.sha256("".join(sorted(files.values())).encode()).hexdigest(), "files": files}


def _notes(corpus: Corpus, speakers: Sequence[Speaker]) -> Iterator[str]:
    if (count := len({cut.speaker for cut in corpus.cuts})) > MAX_SPEAKERS:
        yield f"Of the population's {count:,} speakers, a fixed random draw of {MAX_SPEAKERS} was used."
    if trained := sum(each.trained_on for each in speakers):
        yield f"The model was trained on {counted(trained, 'speaker')} of the population, who had to be left out."
    if not all(cut.session for cut in corpus.cuts):
        yield (
            "Where the population has no session labels, each file was taken for a separate occasion. If a speaker's "
            "files are from one sitting, the validation looks better than it is."
        )
    if not all(each.gender for each in speakers):
        yield (
            "Where the population has no gender labels, all its speakers were compared. If it mixes genders, the ratio "
            "also counts the gender of the voice as evidence."
        )


def _weigh(
    case: Case, recognizer: Trained, cuts: Encoded, trials: Trials, checks: list[Check], conditions: Conditions
) -> Case:
    """Calibrate and validate on ``trials``, and give the ratio for the case's ``cuts`` if nothing forbids it."""
    model, last = recognizer.model, len(cuts) - 1
    usual, plan = (
        score_plan(model, trials.cuts, trials.plan),
        TrialPlan(Groups.of_sizes([last]), *np.array([[0], [last]])),
    )
    validation = Validation(usual.scores, trials.speakers)
    compared = Compared(cuts, plan, score_plan(model, cuts, plan), trials, usual, validation)
    llrs, targets, (low, high) = validation.llrs, validation.targets, validation.bounds
    counts = int(targets.sum()), int((~targets).sum()), *validation.support
    case = replace(
        case,
        cllr=(cost := cllr(llrs, targets)),
        min_cllr=min_cllr(llrs, targets),
        bounds=(low / _LN10, high / _LN10),
        population=case.population
        | dict(zip(("targets", "nontargets", "target_speakers", "pairs"), counts, strict=True)),
        validation=validation,
    )
    reasons = [
        f"The population's speaker {name} sounds like the known speaker, who must not be in it. Take them out."
        for name in compared.namesakes(model)
    ]
    if not cost < 1 or validation.line[1] <= 0:
        reasons.append(
            f"The system cannot tell this population's speakers apart: Cllr is {cost:.3f}, and must be under 1."
        )
    case = _with_checks(case, [*checks, compared.conditions(conditions), compared.match(), compared.score()], *reasons)
    if case.withheld:
        return case
    replicates = validation.replicates(compared.scored.scores[0])
    ratio, lowest, highest = (np.clip([compared.llr, *interval(replicates)], low, high) / _LN10).tolist()
    return replace(case, log10_lr=ratio, interval=(lowest, highest), checks=(*case.checks, compared.ratio()))
