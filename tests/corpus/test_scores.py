import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wienervox.corpus.scores import join_scores, read_scores, refuse_repeats, write_scores
from wienervox.corpus.trials import Trials
from wienervox.errors import InputError

KEY = Trials.from_pairs(["7", "7"], ["x", "y"], [True, False])
NIST_KEY = Trials.from_pairs(["7", "7"], ["x:A", "y:B"], [True, False])


def joined(tmp_path, content, key=KEY):
    (tmp_path / "scores").write_text(content, encoding="utf-8")
    return join_scores(tmp_path / "scores", key).tolist()


@pytest.mark.parametrize(
    ("content", "key"),
    [
        ("7 x 1.5\n7 y -2\n", KEY),
        ("7 y -2\n8 z 4\n7 x 15e-1\n", KEY),
        ("1.5 7 x\n-2 7 y\n", KEY),
        ("1 7 x 1.5\n0 7 y -2\n", KEY),
        ("7 x 1.5 target\n7 y -2 nontarget\n", KEY),
        ("7 x 1,5\n7 y −2\n", KEY),
        ("Scores\nModel;Test;Score\n7;x;1,5\n7;y;-2\n", KEY),
        ("modelid\tsegment\tside\tLLR\n7\tx\ta\t1.5\n7\ty\tb\t-2\n", NIST_KEY),
        ("core core m 7 x a t 1.5\ncore core m 7 y b f -2\n", NIST_KEY),
        ("7 x_A 1.5\n7 y_B -2\n", NIST_KEY),
        ("7 data/x.sph:A 1.5\n7 data/y.sph:B -2\n7 data/y.sph:A 9\n", NIST_KEY),
    ],
)
def test_layouts_are_joined_by_id(tmp_path, content, key):
    assert joined(tmp_path, content, key) == [1.5, -2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("7 x 1.5\n", "no score for 1 of 2 trials, the first being '7 y'"),
        ("07 x 1.5\n07 y 2\n", "no score for 2 of 2"),
        ("7 x 1.5\n7 y 2\n7 x 1.5\n", r"'7 x' \(.*line 3\) was already scored on line 1"),
        ("7 x 1.5\n7 y NaN\n", "line 2: score '(?i:nan)' is not a finite"),
        ("7 x 1.5\n7 y\n7 z 2\n", "line 2: score is missing"),
        ("7 x 1.5 nontarget\n7 y 2 nontarget\n", "another label for '7 x'"),
        ("1 m x\n0 m y\n", "like a trial list"),
        ("1.5 target\n2 nontarget\n", "does not name each trial"),
    ],
)
def test_faults_are_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        joined(tmp_path, content)


def test_one_side_never_stands_for_the_other(tmp_path):
    with pytest.raises(InputError, match="'7 y:B'"):
        joined(tmp_path, "7 x 1.5\n7 y -2\n", NIST_KEY)


def test_a_trial_that_the_list_repeats_may_be_scored_as_often(tmp_path):
    twice = Trials.from_pairs(["m"] * 3, ["x", "y", "x"], [True, False, True])
    assert joined(tmp_path, "m x 1.5\nm y 2\nm x 1.5\n", twice) == [1.5, 2, 1.5]
    with pytest.raises(InputError, match="already scored"):
        joined(tmp_path, "m x 1.5\nm y 2\nm x 3\n", twice)


def test_a_file_that_is_its_own_key_may_not_repeat_a_trial(tmp_path):
    (tmp_path / "scores").write_text("m x 1.5 target\nm y 1 nontarget\nm x 2 target\n")
    with pytest.raises(InputError, match=r"line 3\) is scored twice"):
        refuse_repeats(read_scores(tmp_path / "scores"))


ids = st.text('01aé ,;|"#.', min_size=1, max_size=5).map(str.strip).filter(lambda text: text not in ("", "#"))
scores = st.floats(allow_nan=False, allow_infinity=False, width=32)


@given(st.dictionaries(st.tuples(ids, ids), scores, min_size=1), st.sampled_from(["scores.txt", "scores.gz"]))
def test_written_scores_come_back_exactly_in_any_order(tmp_path_factory, written, name):
    path = tmp_path_factory.mktemp("scores") / name
    trials, values = Trials.from_pairs(*zip(*written, strict=True)), np.float32(list(written.values()))
    write_scores(path, trials, values)
    order = np.random.default_rng(0).permutation(len(values))
    assert np.array_equal(np.float32(join_scores(path, trials.select(order))), values[order])


def test_a_failed_write_keeps_the_earlier_file(tmp_path):
    write_scores(tmp_path / "scores", KEY, np.float32([0.1, -2]))
    with pytest.raises(InputError, match="'7 y'"):
        write_scores(tmp_path / "scores", KEY, np.array([1, np.nan]))
    assert (tmp_path / "scores").read_text() == "7 x 0.1\n7 y -2.0\n"
