"""The folder that a comparison writes, and what a second comparison may do to it.

``results.json`` lists the scores, exports and lists that its run wrote, each with a digest. A file that still has its
digest is known to be that run's and unedited. A later run replaces or removes only such scores and exports, besides
what ``check_output`` allows, and replaces only such lists. It removes no list, which other commands may need.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from wienervox.corpus.scores import write_scores
from wienervox.corpus.trials import Trials
from wienervox.errors import InputError
from wienervox.progress import log
from wienervox.report.document import PLOT_FORMATS, check_export, check_formats, check_plotted, write_text
from wienervox.report.measure_tables import comparison_landmark
from wienervox.storage.atomic import write_bytes
from wienervox.storage.outputs import (
    FORCE_HINT,
    among_inputs,
    check_output,
    check_output_folder,
    is_output,
    refuse_inputs,
)

if TYPE_CHECKING:
    from wienervox.experiment.comparison import Comparison

_RESULTS, _REPORT = "results.json", "report.html"
_RESULTS_KEYS = ("results", "costs", "versions")
_PLOT_NAME = re.compile(r"(det|families|histograms|tippett)-\d+(-subset-\d+)?")


@dataclass(frozen=True, eq=False)
class ResultsFolder:
    """Where and how a comparison is written. Call ``check`` before the long work, and ``write`` after it.

    Attributes
    ----------
    path
        The folder.
    formats, plot, title
        The formats of the files in ``export/``, the systems that its plots show, and their title.
    inputs
        What the comparison reads. None of it is replaced or removed.
    made_lists
        For each file of ``lists/`` by name, the function that writes it at a path.
    force
        Also replace edited lists, and files of another kind that are in the way.
    """

    path: Path
    formats: Sequence[str] | str = ()
    plot: Sequence[str] | str = ()
    title: str | None = None
    inputs: object = ()
    made_lists: Mapping[str, Callable[[Path], None]] = field(default_factory=dict)
    force: bool = False

    def check(self, systems: Sequence[str], lists: Sequence[Trials]) -> None:
        """Raise ``InputError`` if the results of these ``systems`` on these ``lists`` could not be written."""
        self._check(systems, list_names(lists))

    def write(self, comparison: "Comparison") -> None:
        """Write all the files, and remove an earlier run's other scores and exports."""
        systems = comparison.results.systems
        self._check(systems, list(comparison.lists))
        exports = {
            self.path / "export" / name: item
            for name, item in comparison.exports(self.formats, self.plot, self.title).items()
        }
        for path, item in exports.items():
            check_export(path, item, self.force)
        # Drawing is slow, so it comes first: a run that is stopped then leaves the earlier results whole.
        page = comparison.page()
        writers: dict[Path, Callable[[Path], None]] = {
            path: partial(write_bytes, content=item.content(path.suffix[1:])) for path, item in exports.items()
        }
        writers |= {self.path / "lists" / name: writer for name, writer in self.made_lists.items()}
        for (system, name), path in self._score_paths(systems, comparison.lists).items():
            if system in (scored := comparison.lists[name]).scores:
                scores, calibrated = scored.scores[system], system in scored.calibrated
                writers[path] = partial(write_scores, trials=scored.trials, scores=scores, calibrated=calibrated)

        earlier = [path for pattern in ("scores/*/*", "export/*", "lists/*") for path in self.path.glob(pattern)]
        left = [path for path in earlier if path not in writers and path.is_file()]
        unedited = set(filter(self._is_unedited, left))
        kept = {path for path in unedited if path.parent == self.path / "lists"}
        kept.update(among_inputs(unedited, self.inputs))
        for path in unedited - kept:
            path.unlink()
            for emptied in path.relative_to(self.path).parents[:-1]:
                with suppress(OSError):  # it holds other files
                    (self.path / emptied).rmdir()
        for path, writer in writers.items():
            writer(path)
        write_text(self.path / _REPORT, page)
        files = {self._name(path): _digest(path) for path in sorted([*writers, *kept])}
        text = json.dumps(comparison.as_dict() | {"files": files}, indent=2, ensure_ascii=False, default=_as_json)
        write_text(self.path / _RESULTS, text + "\n")
        if others := sorted(path for path in left if path.exists() and path.parent != self.path / "lists"):
            log.warning(
                "%s of the files in %s, such as %s, are not from this run. They are inputs, were edited, or were not "
                "written by the last comparison there, so they were left alone.",
                *(f"{len(others):,}", self.path, self._name(others[0])),
            )

    def _check(self, systems: Sequence[str], list_names: Sequence[str]) -> None:
        endings = check_formats(self.formats)
        if (self.plot or self.title is not None) and not set(endings) & set(PLOT_FORMATS):
            raise InputError("The systems and the title to plot are those of exported figures. Add --format pdf.")
        check_plotted(self.plot, systems)
        scores = self._score_paths(systems, list_names).values()
        lists = [self.path / "lists" / name for name in self.made_lists]
        # Which exports there will be depends on the results, so every file that has the name of one is checked.
        exports = [path for ending in endings for path in self.path.glob(f"export/*.{ending}")]
        exports = [path for path in exports if _PLOT_NAME.fullmatch(path.stem) or comparison_landmark(path.stem)]
        refuse_inputs([self.path / _RESULTS, self.path / _REPORT, *scores, *lists, *exports], self.inputs)
        check_output(self.path / _RESULTS, "json", force=self.force, header=_RESULTS_KEYS)
        check_output(self.path / _REPORT, "report", force=self.force)
        for path in scores:
            check_output(path, "scores", force=self.force or self._is_unedited(path))
        for path in lists:
            if path.is_file() and not (self.force or self._is_unedited(path)):
                raise InputError(
                    f"{path} was edited, or was not written by the last comparison there. To use your lists, give "
                    f"them as the corpora and as --trials. Otherwise choose another folder, or {FORCE_HINT}."
                )
            check_output(path, "table", force=True)
        if endings:
            check_output_folder(self.path / "export")
        for path in exports:
            if path.suffix == ".csv":
                landmark = comparison_landmark(path.stem)
                check_output(path, "table", force=self.force, header=["System"], landmark=landmark)
            else:
                check_output(path, "plot" if path.suffix[1:] in PLOT_FORMATS else "document", force=self.force)

    def _score_paths(self, systems: Sequence[str], list_names: Iterable[str]) -> dict[tuple[str, str], Path]:
        folders = dict(zip(systems, _unique(map(_file_name, systems)), strict=True))
        return {
            (system, name): self.path / "scores" / folders[system] / name for name in list_names for system in systems
        }

    def _name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()

    def _is_unedited(self, path: Path) -> bool:
        """Whether the last run wrote this file, and nobody has changed it since."""
        return self._name(path) in self._digests and path.is_file() and self._digests[self._name(path)] == _digest(path)

    @cached_property
    def _digests(self) -> dict[str, str]:
        """The digests that the last run recorded, by the files' names within the folder."""
        results = self.path / _RESULTS
        if not (results.is_file() and results.stat().st_size and is_output(results, "json", [*_RESULTS_KEYS, "files"])):
            return {}
        files = json.loads(results.read_bytes())["files"]
        return files if isinstance(files, dict) else {}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def list_names(lists: Sequence[Trials]) -> list[str]:
    """Each list's file name. Lists of one name get their folder's name in front."""
    counts = Counter(trials.name.casefold() for trials in lists)
    return _unique(
        _file_name(
            f"{trials.path.absolute().parent.name}-{trials.name}"
            if trials.path and counts[trials.name.casefold()] > 1
            else trials.name
        )
        for trials in lists
    )


def _as_json(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _file_name(name: str) -> str:
    """A user's text as one file name that every system allows, and that cannot leave its folder."""
    safe = re.sub(r'[\x00-\x1f/\\:*?"<>|]|^[. ]|[. ]$', "_", name)
    return safe.encode(errors="replace")[-200:].decode(errors="ignore") or "_"


def _unique(names: Iterable[str]) -> list[str]:
    """Names that differ even where the file system ignores case."""
    taken: dict[str, str] = {}
    for name in names:
        candidate, number = name, 1
        while candidate.casefold() in taken:
            number += 1
            candidate = f"{number}-{name}"
        taken[candidate.casefold()] = candidate
    return list(taken.values())
