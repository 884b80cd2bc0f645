"""What a case answers, and its two files."""

import json
import math
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from wienervox.recognizer.answers import Shown
from wienervox.scoring.validation import Validation
from wienervox.storage.atomic import write_bytes
from wienervox.storage.outputs import check_output

# The word for a ratio, by the log₁₀ up to which it is used. A population of 200 cannot support a ratio past the last.
_STRENGTHS = {1: "weak", 2: "moderate", 3: "moderately strong", 4: "strong", math.inf: "very strong"}
_NO_SUPPORT = math.log10(2)


def in_words(log10_lr: float) -> str:
    """What a ratio with that logarithm says, in a sentence."""
    if (size := abs(log10_lr)) < _NO_SUPPORT:
        return "The recordings are about as probable under either proposition, and support neither."
    strength = next(word for limit, word in _STRENGTHS.items() if size < limit)
    favoured, other = ("same-speaker", "different-speaker")[:: 1 if log10_lr > 0 else -1]
    return (
        f"The recordings are about {float(f'{10**size:.2g}'):,g} times as probable under the {favoured} proposition as "
        f"under the {other} one. That is {strength} support for the {favoured} proposition."
    )


@dataclass(frozen=True)
class Check:
    """Whether the case lies ``within`` what was validated in the respect of that ``name``, with the ``finding``."""

    name: str
    within: bool
    finding: str


def check_outputs(folder: str | os.PathLike[str], inputs: object, force: bool) -> tuple[Path, Path]:
    """The page and the JSON file in ``folder``. Raises ``InputError`` if writing them would destroy something."""
    page, figures = Path(folder, "report.html"), Path(folder, "case.json")
    check_output(page, "report", inputs, force=force)
    check_output(figures, "json", inputs, force=force, header=("log10_lr", "cllr", "min_cllr"))
    return page, figures


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Case(Shown):
    """The strength of the evidence in one case. It holds no decision.

    Attributes
    ----------
    log10_lr, interval
        The log₁₀ likelihood ratio, and its 95 % interval from resampling the population's speakers. Both stop at
        ``bounds``, and both are None if the ratio is withheld.
    withheld
        Why there is no ratio, with what would help. It is empty if there is one.
    cllr, min_cllr, bounds
        Of the validation: the two costs in bits, and the lowest and highest log₁₀ ratio that it supports.
    checks
        The respects in which the case was compared with what was validated.
    propositions
        The two sentences whose probabilities the ratio compares, under ``same`` and ``different``.
    questioned, known, population, model
        What was used, as ``case.json`` holds it.
    notes, versions, command
        What else a reader should know, and what is needed to run it again.
    validation
        The population's trials, with their ``scores``, natural-log ``llrs`` and ``targets``, each (T,).
    inputs
        The files that ``save`` never replaces.
    """

    log10_lr: float | None = None
    interval: tuple[float, float] | None = None
    withheld: tuple[str, ...] = ()
    cllr: float | None = None
    min_cllr: float | None = None
    bounds: tuple[float, float] | None = None
    checks: tuple[Check, ...] = ()
    propositions: dict[str, str]
    questioned: dict[str, Any]
    known: list[dict[str, Any]]
    population: dict[str, Any]
    model: dict[str, Any]
    notes: tuple[str, ...] = ()
    versions: dict[str, str]
    command: str
    validation: Validation | None = None
    inputs: object = ()

    @property
    def words(self) -> str | None:
        """The ratio and its interval in plain sentences, if there is one."""
        return None if self.log10_lr is None else f"{in_words(self.log10_lr)} {self._interval_in_words()}"

    @property
    def within_validation(self) -> bool:
        """Whether there is a ratio, and both it and the audio lie within what was validated."""
        return not self.withheld and all(check.within for check in self.checks)

    def _interval_in_words(self) -> str:
        assert self.interval and self.bounds
        low, high = self.interval
        if low == high:
            return "The whole 95% interval, from resampling speakers, lies beyond what the validation supports."
        stops = ", and stops at a bound" * (low == self.bounds[0] or high == self.bounds[1])
        return f"The 95% interval, from resampling the population's speakers, is {low:+.2f} to {high:+.2f}{stops}."

    def as_dict(self) -> dict[str, Any]:
        """What ``case.json`` holds: all but ``validation`` and ``inputs``."""
        found = {each.name: getattr(self, each.name) for each in fields(self)}
        del found["validation"], found["inputs"]
        derived = {"words": self.words, "within_validation": self.within_validation}
        return {"log10_lr": self.log10_lr} | derived | found | {"checks": list(map(asdict, self.checks))}

    def _lines(self) -> Iterator[tuple[str, str]]:
        if self.log10_lr is not None:
            yield "Ratio", f"{self.log10_lr:+.2f} (log10)"
            yield "In words", in_words(self.log10_lr)
            yield "Interval", self._interval_in_words()
            yield from (("Outside", check.finding) for check in self.checks if not check.within)
        yield from (("No ratio", reason) for reason in self.withheld)
        if self.cllr is not None:
            yield (
                "Validation",
                f"Cllr {self.cllr:.3f}, minCllr {self.min_cllr:.3f}, on {self.population['speakers']} speakers",
            )
        yield from (("Note", note) for note in self.notes)

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write ``report.html`` and ``case.json``.

        Parameters
        ----------
        folder
            Where to write. It is made if it is missing.
        force
            Replace a file of another kind too. An input is never replaced.

        Raises
        ------
        InputError
            If a file that must be kept is in the way.
        """
        from wienervox.report.case import render_case

        paths, found = check_outputs(folder, self.inputs, force), self.as_dict()
        texts = render_case(found, self.validation), json.dumps(found, indent=1, allow_nan=False) + "\n"
        for path, text in zip(paths, texts, strict=True):
            write_bytes(path, text.encode(errors="backslashreplace"))
