"""The shared inputs in Kaldi's formats, and the reading of its models. Tables are split into a part for each core."""

import mmap
import struct
from pathlib import Path

import kaldi_native_io
import numpy as np
from child import need
from timing import load

# Kaldi keeps the UBM's means in an extra factor whose prior has this mean. The larger it is, the less they can move.
_PRIOR_OFFSET = 1e4


def _size(value):
    return struct.pack("<bi", 4, value)


def _encode(item):
    if isinstance(item, str):
        return f"{item} ".encode()
    if isinstance(item, bytes):
        return item
    return (b"DM " if item.ndim == 2 else b"DV ") + b"".join(map(_size, item.shape)) + item.astype("<f8").tobytes()


def _write_model(path, *items):
    """A binary model, from tokens, arrays and bytes."""
    Path(path).write_bytes(b"\0B" + b"".join(map(_encode, items)))


def _number(value):
    return struct.pack("<bd", 8, value)


def _lower(matrix):
    return matrix[np.tril_indices(len(matrix))]


def _symmetric(matrix):
    return b"DP " + _size(len(matrix)) + _lower(matrix).astype("<f8").tobytes()


def read_field(path, token, count=None):
    """The matrix after ``token`` in a binary model, or the list of ``count`` that follows it."""
    with Path(path).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view:
        view.seek(view.find(f"{token} ".encode(), 0) + len(token) + 1 + (len(_size(0)) if count else 0))
        matrices = []
        for _ in range(count or 1):
            precision, form, rows = struct.unpack("<cc2xi", view.read(8))
            kind, packed = np.dtype("<f8" if precision == b"D" else "<f4"), form == b"P"
            columns = rows if packed else struct.unpack("<xi", view.read(5))[0]
            values = np.frombuffer(
                view.read(kind.itemsize * (rows * (rows + 1) // 2 if packed else rows * columns)), kind
            )
            if packed:
                lower = np.zeros((rows, rows))
                lower[np.tril_indices(rows)] = values
                values = lower + np.tril(lower, -1).T
            matrices.append(values.reshape(rows, columns))
    return np.array(matrices) if count else matrices[0]


def read_table(job, kind, stem, count):
    """The first ``count`` entries of a table whose entries were dealt to its parts in turn."""
    entries = {}
    for part in range(job.cores):
        with getattr(kaldi_native_io, f"Sequential{kind}Reader")(f"ark:{stem}.{part}") as reader:
            for _, (key, value) in zip(range(count), reader, strict=False):
                entries[key] = value.copy()
    return [entries[key] for key in sorted(entries)[:count]]


def _write_lines(path, lines):
    Path(path).write_text("".join(f"{line}\n" for line in lines))


def audio(job):
    """Lists of the audio, the training speakers, and the cuts of every model, where a cut is also a model of itself."""
    need(job, "audio")
    tables = {}
    for name in ("train", "eval"):
        tables[name] = rows = [line.split("\t") for line in Path(f"{name}.tsv").read_text().splitlines()[1:]]
        for part in range(job.cores):
            _write_lines(f"{name}.scp.{part}", (f"{row[0]} {row[1]}" for row in rows[part :: job.cores]))
    speakers = {}
    for cut, _, speaker, *_ in tables["train"]:
        if speaker:
            speakers.setdefault(speaker, []).append(cut)
    _write_lines("spk2utt", (" ".join([speaker, *cuts]) for speaker, cuts in speakers.items()))
    _write_lines("utt2spk", sorted(f"{cut} {speaker}" for speaker, cuts in speakers.items() for cut in cuts))
    _write_lines(
        "models", [f"{row[0]} {row[0]}" for row in tables["eval"]] + Path("enroll.txt").read_text().splitlines()
    )


def cuts(job):
    """The frames, the UBM and the extractor."""
    need(job, "cuts")
    frames, weights, means, variances, loading = load("frames", "weights", "means", "variances", "total")
    for part in range(job.cores):
        with kaldi_native_io.FloatMatrixWriter(f"ark:frames.{part}") as writer:
            for cut in range(part, job.cuts, job.cores):
                writer.write(f"cut{cut:08}", frames[cut])
    mixture = "<WEIGHTS>", weights, "<MEANS_INVVARS>", means / variances, "<INV_VARS>", 1 / variances
    _write_model("ubm", "<DiagGMM>", *mixture, "</DiagGMM>")
    matrices = np.concatenate([means[:, :, None] / _PRIOR_OFFSET, loading * np.sqrt(variances)[:, :, None]], axis=2)
    _write_model(
        "extractor",
        *("<IvectorExtractor>", "<w>", np.empty((0, 0)), "<w_vec>", weights, "<M>", _size(len(matrices)), *matrices),
        *("<SigmaInv>", *(_symmetric(np.diag(row)) for row in 1 / variances)),
        *("<IvectorOffset>", _number(_PRIOR_OFFSET), "</IvectorExtractor>"),
    )


def _with_offset(moments, count, beside=0):
    """Second moments (R, R) with the extra factor's before them, as if ``count`` cuts had drawn it from its prior."""
    padded = np.pad(moments.astype(float), (1, 0), constant_values=beside)
    padded[0, 0] = count * (_PRIOR_OFFSET**2 + 1)
    return padded


def expectations(job):
    """The sums of our E-step. Kaldi's own would also move the UBM's means, and the M-steps could not be compared."""
    need(job, "expectations")
    counts, means, variances, moments, cross = load("counts", "means", "variances", "moments", "cross")
    counts, first = counts.sum(axis=0, dtype=float), np.eye(job.rank + 1)[0]
    linear = np.dstack([counts[:, None] * means * _PRIOR_OFFSET, cross * np.sqrt(variances)[:, :, None]])
    # Exact zeros beside the extra factor make Kaldi's solution less exact. These move W by 1e-7 of the means.
    pairs = zip(moments, counts, strict=False)
    quadratic = np.array([_lower(_with_offset(each, count, 1e-3 * count)) for each, count in pairs], "<f4")
    _write_model(
        "expected",
        *("<IvectorExtractorStats>", "<TotAuxf>", _number(0), "<gamma>", counts, "<Y>", _size(len(linear)), *linear),
        *("<R>", "FM", *map(_size, quadratic.shape), quadratic.tobytes()),
        *("<Q>", np.empty((0, 0)), "<G>", np.empty((0, 0)), "<S>", _size(0), "<NumIvectors>", _number(job.cuts)),
        # Kaldi reflects this sum onto the first axis, and gives NaN if it lies there already. The sign alters no W Wᵀ.
        *("<IvectorSum>", -job.cuts * _PRIOR_OFFSET * first),
        *("<IvectorScatter>", _symmetric(_with_offset(moments[-1], job.cuts)), "</IvectorExtractorStats>"),
    )


def vectors(job):
    """PLDA, the vectors of both sides, and the list in consecutive parts."""
    need(job, "vectors")
    mean, matrix, between, reduced, names = load("plda_mean", "plda_matrix", "between", "reduced", "names")
    _write_model("plda", "<Plda>", mean, matrix.T, between, "</Plda>")
    for side, first in (("models", 0), ("tests", job.list_side)):
        with kaldi_native_io.FloatVectorWriter(f"ark:listed.{side}") as writer:
            for row in range(first, first + job.list_side):
                writer.write(str(names[row]), reduced[row])
    for part, lines in enumerate(np.array_split(Path("list.txt").read_text().splitlines(), job.cores)):
        _write_lines(f"list.{part}", lines)
