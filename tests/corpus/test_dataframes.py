import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from wienervox.corpus.enrollment import as_enrollment
from wienervox.corpus.reader import read_corpus
from wienervox.corpus.trials import Trials, as_trials
from wienervox.errors import InputError


@pytest.fixture(params=["polars", "pandas"])
def frame(request):
    return pytest.importorskip(request.param).DataFrame


def test_a_corpus(frame):
    table = frame(
        {
            "File": [Path("a b.wav"), Path("/x/c.wav")],
            "sentence": ['"Stay,\tshe\nsaid.', "No"],
            "speaker": [7.0, float("nan")],
            "start": [datetime.timedelta(seconds=1.5), None],
            "tags": [["x"], ["y", "z"]],
        }
    )
    assert [(str(cut.source), cut.speaker) for cut in read_corpus(table).cuts] == [
        (f"{Path.cwd()}/a b.wav@1.5-", "7"),
        ("/x/c.wav", None),
    ]
    relabelled = read_corpus([table], speakers=frame({"id": ["a b", "c"], "speaker": ["p", "q"]}))
    assert [cut.speaker for cut in relabelled.cuts] == ["p", "q"]


def test_lists(frame):
    table = frame({"Label": [True, False], "test": ["001", "x y"], "enroll": [5, 5]})
    expected = [("5", "001", True), ("5", "x y", False)]
    assert as_trials(table).frame.select("model", "test", "target").rows() == expected
    paired = Trials.from_pairs(table["enroll"], table["test"], table["Label"])
    assert paired.frame.select("model", "test", "target").rows() == expected
    assert as_enrollment(frame({"speaker": ["p", "p", "q"], "cut": ["a", "b", "c"]})) == {"p": ("a", "b"), "q": ("c",)}


@pytest.mark.parametrize("read", [read_corpus, as_trials, as_enrollment])
def test_unknown_columns_are_not_guessed(frame, read):
    with pytest.raises(InputError, match="no header with"):
        read(frame({"one": ["a"], "two": ["b"]}))


def test_columns_without_names_are_read_as_a_list_without_a_header():
    trials = as_trials(pl.DataFrame([(1, "a", "b"), (0, "a", "c")], orient="row"))
    assert trials.frame.select("model", "test", "target").rows() == [("a", "b", True), ("a", "c", False)]


@pytest.mark.parametrize("read", [read_corpus, as_trials, as_enrollment])
@pytest.mark.parametrize("wrong", [5, b"bytes", [1.5], [{"model": "a", "test": "b"}], object()])
def test_any_other_value_is_an_input_error(read, wrong):
    with pytest.raises(InputError):
        read(wrong)


def test_a_list_of_times_is_not_dropped_in_silence():
    with pytest.raises(InputError, match="may have times in 'times'"):
        read_corpus(pl.DataFrame({"path": ["a.wav"], "times": [[6.0, 12.5]]}))


def test_samples_where_a_path_belongs():
    pandas = pytest.importorskip("pandas")
    with pytest.raises(InputError, match="holds samples"):
        read_corpus(pandas.DataFrame({"audio": [np.zeros(8000)], "speaker": ["ada"]}))
