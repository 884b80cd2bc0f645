"""The results as a Markdown table."""

import checks
import numpy as np
from rows import ON_CPU, OURS, ROWS

_COLUMNS = "Work", "Side", "Speed", "Seconds", "Peak memory", "Ours ÷ fastest other", "Share of product rate", "Check"


def _short(number):
    """Three digits, with k or M."""
    scale, letter = next(step for step in ((1e6, "M"), (1e3, "k"), (1, "")) if number >= step[0] or step[0] == 1)
    return f"{float(f'{number / scale:.3g}'):g}{letter}"


def _rate(result):
    return result["count"] / result["seconds"]


def _standing(job, machine, row, results):
    """Our ratio to the fastest other side, and our share of the machine's rate."""
    ours, others = _rate(results[OURS]), {side: _rate(each) for side, each in results.items() if each and side != OURS}
    if len(others) > 1:
        others.pop(ON_CPU, None)
    best, peak = max(others, key=others.get, default=None), machine["one_thread" if row.one_thread else "all_threads"]
    ratio = f"**{_short(ours / others[best])} ×** {best}" if best else ""
    return ratio, f"{ours * row.operations(job) / peak:.0%}" if row.operations and job.device == "cpu" else ""


def _check(job, row, side, results):
    if results[OURS] is None:
        return "", False
    found, ours = (dict(np.load(results[each]["outputs"])) for each in (side, OURS))
    sentence, passed = getattr(checks, row.check)(job, row, side, found, ours) or ("", True)
    passed = passed and all(np.isfinite(array).all() for array in found.values())
    return sentence if passed else f"**FAILED** {sentence}", passed


def _print_cells(*cells):
    print("| " + " | ".join(cells) + " |")


def print_report(job, machine, peers, results):
    """Returns whether every side ran and passed its check."""
    versions = ", ".join(f"{name} {version}" for name, version in (machine["versions"] | peers).items())
    print(
        f"{machine['processor']}, {job.cores} cores. Float32 matrix products run at {machine['all_threads'] / 1e9:.0f} "
        f"GFLOP/s, and at {machine['one_thread'] / 1e9:.0f} on one thread.\n{versions}.\n"
        f"{job.gaussians} Gaussians, ranks {job.speaker_rank} + {job.channel_rank} and {job.rank}, {job.cuts:,} cuts "
        f"of 1,000 frames ({job.few} for bob, and for SIDEKIT's subspaces), {job.vectors:,}² dense PLDA trials and "
        f"{job.list_side**2:,} listed.\nWhole commands start with {'a filled' if job.compiled else 'an empty'} Numba "
        "cache. Memory includes a side's inputs, and is summed over programs that run at once. None "
        "of those counts as less than the Python that started it, about 30 MB. Our helper processes, of about 100 MB "
        "each, are left out: they end before training's peak.\n"
    )
    _print_cells(*_COLUMNS)
    _print_cells(*["---"] * len(_COLUMNS))
    verdicts = []
    for name, sides in results.items():
        row = ROWS[name]
        for side, result in sides.items():
            title = row.title if side == OURS else ""
            if result is None:
                _print_cells(title, side, *[""] * 5, "**FAILED** to run")
                verdicts.append(False)
                continue
            speed = f"{_short(_rate(result))} {row.unit}" if row.unit else ""
            standing = _standing(job, machine, row, sides) if side == OURS else ("", "")
            sentence, passed = _check(job, row, side, sides)
            cost = _short(result["seconds"]), f"{result['memory'] / 1e6:,.0f} MB"
            _print_cells(title, side, speed, *cost, *standing, sentence)
            verdicts.append(passed)
    return all(verdicts)
