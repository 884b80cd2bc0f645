"""The inputs of extremes.py, written in the working folder. Each writer takes the two corpora, TRAIN and EVAL."""

from itertools import cycle, groupby, islice
from pathlib import Path

FRONT_END_OF_60 = "[front_end]\ncepstra = 20\ndeltas = 2\nkeep_c0 = true\n"
RATE = 16000
LONG = 10 * 60  # seconds of a long recording that the network gets through in a few seconds
CROWD = 2100  # cuts, which is more than `group` scores against each other all at once


def read(cuts):
    """The samples of each of ``cuts``, with its labels."""
    from shared_conditions import read as read_source

    return [(read_source(cut.source, RATE), cut.speaker, cut.session) for cut in cuts]


def write(name, cuts):
    """Write what ``read`` gives as a folder and a table of that ``name``, and return the ids."""
    import polars as pl
    import soundfile

    Path(name).mkdir(exist_ok=True)
    rows = []
    for number, (samples, speaker, session) in enumerate(cuts):
        soundfile.write(path := f"{name}/{number}.wav", samples, RATE)
        rows.append({"id": path, "path": path, "speaker": speaker, "session": session})
    pl.DataFrame(rows, infer_schema_length=None).write_csv(f"{name}.tsv", separator="\t")
    return [row["id"] for row in rows]


def write_as_people(name, paths):
    """A table in which each of ``paths`` is another person."""
    Path(name).write_text("path,speaker\n" + "".join(f"{path},person{number}\n" for number, path in enumerate(paths)))


def spoken_seconds(samples):
    """The whole seconds of ``samples`` that are mostly speech."""
    seconds = samples[: len(samples) // RATE * RATE].reshape(-1, RATE)
    return [each for each in seconds if (each.reshape(100, -1).std(axis=1) > 0.2 * samples.std()).mean() > 0.6]


def most_varied_speakers(corpus):
    """Each speaker's cuts in the order of their sessions, beginning with the speakers who have the most sessions."""
    import wienervox

    cuts = sorted(wienervox.read_corpus(corpus).cuts, key=lambda cut: (cut.speaker, cut.session or ""))
    speakers = [list(own) for _, own in groupby(cuts, lambda cut: cut.speaker)]
    return sorted(speakers, key=lambda own: (len({cut.session for cut in own}), len(own)), reverse=True)


def spread(speakers, count, seconds):
    """What ``read`` gives for that many cuts of each of the ``speakers``, over all their sessions, and shortened."""
    cuts = read(own[row * (len(own) - 1) // (count - 1)] for own in speakers for row in range(count))
    return [(samples[: seconds * RATE], *labels) for samples, *labels in cuts]


def one_voice(corpus):
    """The samples of each cut of the speaker with the most sessions."""
    return [samples for samples, *_ in read(most_varied_speakers(corpus)[0])]


def write_all_pairs(name, ids):
    Path(name).write_text("".join(f"{model} {test}\n" for model in ids for test in ids))


def write_small_audio(training, evaluation):
    """The inputs of the jobs with "small:" or "large:" in their names."""
    import numpy as np
    import soundfile

    speakers, own = most_varied_speakers(evaluation), one_voice(training)
    ids = write("sample", sample := spread(speakers[:20], 3, 4))
    write_as_people("handful.tsv", ids[::3])
    Path("pair").write_text(f"{ids[0]} {ids[1]}\n")
    write_all_pairs("pairs", write("population", spread(speakers[:40], 5, 6)))
    seconds = (second for cuts in speakers for samples, *_ in read(cuts[:8]) for second in spoken_seconds(samples))
    write_as_people("crowd.tsv", write("crowd-audio", ((second, "", "") for second in islice(seconds, CROWD))))
    soundfile.write("plain.wav", own[0], RATE)
    soundfile.write("again.wav", own[-1], RATE)
    soundfile.write("second.wav", spoken_seconds(own[0])[0], RATE)
    soundfile.write("lecture.wav", np.resize(np.concatenate(own), LONG * RATE), RATE)
    for name, others, length in ("meeting", sample[:18], LONG), ("talk", sample[:3], 60):
        turns = [
            np.resize(turn, 6 * RATE) for pair in zip(cycle(own[::-1]), (cut[0] for cut in others)) for turn in pair
        ]
        soundfile.write(f"{name}.wav", np.resize(np.concatenate(turns), length * RATE), RATE)
        Path(f"{name}.tsv").write_text(f"path\n{name}.wav\n")


def write_large_audio(training, evaluation):
    import numpy as np
    import soundfile
    import soxr

    import wienervox

    cuts, ids = read(wienervox.read_corpus(training).cuts), write("eval", read(wienervox.read_corpus(evaluation).cuts))
    write("train", cuts)
    seconds = [(second, *labels) for samples, *labels in cuts for second in spoken_seconds(samples)]
    write("seconds", seconds[:10_000])
    hours = np.resize(np.concatenate([samples for samples, *_ in cuts]), (4, 3600 * RATE))
    for number, hour in enumerate(hours):
        soundfile.write(f"hour{number}.wav", hour, RATE)
    for number, part in enumerate(hours[0].reshape(30, -1)):
        soundfile.write(f"{number}.mp3", soxr.resample(part, RATE, 44100), 44100)
    soundfile.write("alone.wav", alone := np.resize(np.concatenate(one_voice(training)), 3600 * RATE), RATE)
    soundfile.write("alone.mp3", soxr.resample(alone[: 120 * RATE], RATE, 44100), 44100)
    Path("hours.tsv").write_text("path\n" + "".join(f"hour{number}.wav\n" for number in range(4)))
    Path("mp3.tsv").write_text("path\n" + "".join(f"{number}.mp3\n" for number in range(30)))
    Path("60.toml").write_text(FRONT_END_OF_60)
    Path("one").write_text(f"{ids[0]} {ids[1]}\n")
    Path("sparse").write_text("".join(f"{model} {test}\n" for model, test in zip(ids, ids[::-1], strict=True)))
    write_all_pairs("dense", ids)


def write_embeddings(training, evaluation):
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    for name, count in (("few", 3163), ("many", 200_000)):
        speakers = np.arange(count) // 4
        vectors = rng.standard_normal((count, 400), np.float32)[speakers] + rng.standard_normal(
            (count, 400), np.float32
        )
        np.savez(name, ids=np.arange(count).astype(str), vectors=vectors, speakers=speakers.astype(str))
    lists = {
        "single": ([0], [1]),
        "two": ([0, 0], [1, 4]),
        "millions": np.divmod(np.arange(3163**2), 3163),
        "scattered": rng.integers(200_000, size=(2, 200_000)),
    }
    for name, (models, tests) in lists.items():
        frame = pl.DataFrame({"model": models, "test": tests}).unique(maintain_order=True)
        same = pl.when(pl.col("model") // 4 == pl.col("test") // 4)
        frame = frame.with_columns(same.then(pl.lit("target")).otherwise(pl.lit("nontarget")))
        frame.write_csv(name, separator=" ", include_header=False)
    Path("two.scores").write_text("0 1 1.0\n0 4 -1.0\n")
