import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wienervox.audio.source import Source
from wienervox.corpus.corpus import Corpus, Cut
from wienervox.corpus.cut_table import write_corpus
from wienervox.corpus.reader import read_corpus
from wienervox.errors import InputError


def cuts(folder, text, speakers=None):
    (folder / "cuts.csv").write_bytes(text.encode())
    if speakers is not None:
        (folder / "who.txt").write_bytes(speakers.encode())
    corpus = read_corpus(folder / "cuts.csv", speakers=speakers and folder / "who.txt")
    return [replace(cut, part="") for cut in corpus.cuts]


@pytest.mark.parametrize(
    "text",
    [
        "id,path,speaker,gender,channel,start,end\n001,a/x y.sph,Zoë,f,B,1.5,3\n1,b.wav,Zoë,,,,\n",
        "\ufeffMy calls;;\r\n\r\nID;File;Speaker ID;Sex;Side;Start (s);End (s)\r\n001;a\\x y.sph;Zoe\u0308;Female;2;1,5;3,0\r\n"  # noqa: E501
        ";;;;;;\r\n1;b.wav;Zoë;F;;;\r\n",
        "path\tid\tspeaker\tgender\na/x y.sph:B@1.5-3\t001\tZoë\tf\nb.wav\t1\tZoë\tf",
        "id,path,speaker,gender,offset,duration\n001,a/x y.sph:b,Zoë,f,1.5,1.5\n1,b.wav,Zoë,,,\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert cuts(tmp_path, text) == [
        Cut("001", Source(f"{tmp_path}/a/x y.sph", 1, ((1.5, 3),)), "Zoë", None, "f"),
        Cut("1", Source(f"{tmp_path}/b.wav"), "Zoë", None, "f"),
    ]


def test_default_ids_tell_sides_and_spans_apart_and_unknown_is_nobody(tmp_path):
    found = cuts(tmp_path, "path,channel,start,speaker\nx.sph,A,,Unknown\nx.sph,B,2,NA\ny.wav,,,Na\n")
    assert [(cut.id, cut.speaker) for cut in found] == [("x.sph:A", None), ("x.sph:B@2-", None), ("y.wav", "Na")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,speaker\na.wav,p\n,q\n", "line 3: path is empty"),
        ("path,speaker\na.wav,p\na.wav,q\n", "line 3.*also on line 2"),
        ("path,channel\na.wav,0\n", "line 2.*counts from 1"),
        ("path,channel\na.wav:A,B\n", "line 2.*one channel"),
        ("path,start,end\na.wav,5,2\n", "line 2.*after the start"),
        ("path,start_ms,end_ms\na.wav,500,2000\n", "start_ms.*seconds"),
        ("path,gender\na.wav,1\n", "line 2.*m or f"),
        ("path,speaker\na.wav,Ann\nb.wav,ann\n", "differ only in case"),
        ("path,speaker,gender\na.wav,p,m\nb.wav,p,f\n", "'p' is m in the cut 'a.wav'"),
        ("path,speaker\n", "no cuts"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        cuts(tmp_path, text)


NAMES = st.from_regex(r"['=+@-]{0,2}[a0é]([ ,;\"]?[b1]){0,3}", fullmatch=True)


@given(name=NAMES, speaker=st.none() | NAMES, suffix=st.sampled_from(["csv", "tsv"]))
def test_a_written_table_reads_back_the_same(tmp_path_factory, name, speaker, suffix):
    folder = tmp_path_factory.mktemp("table")
    path = folder / f"x.{suffix}"
    written = (
        Cut(name, Source(f"{folder}/{name}.sph", 1, ((0.25, 2), (3, math.inf))), speaker, "01", "f", str(path)),
        Cut("other", Source("/elsewhere/y.wav", via_rate=8000), part=str(path)),
    )
    write_corpus(path, Corpus(written))
    assert read_corpus(path).cuts == written
    assert path.read_text().splitlines()[1].lstrip('"')[0] not in "=+@-"


CHAPTERS = "id,path,speaker\na,a.wav,ch1\nb,b.wav,ch2\nc,c.wav,ch3\n"


@pytest.mark.parametrize(
    "speakers",
    [
        "ch1 p\nch2 p\nch3 q\n",
        "a\tp\nb\tp\nc\tq\nz\tr",
        "Who is who\n\nSpeaker;File\r\np;a.wav\r\np;b.wav\r\nq;c.wav\r\n",
    ],
)
def test_speakers_by_cut_or_by_label(tmp_path, speakers):
    found = cuts(tmp_path, CHAPTERS, speakers)
    assert [(cut.speaker, cut.session) for cut in found] == [("p", "ch1"), ("p", "ch2"), ("q", "ch3")]


@pytest.mark.parametrize(
    ("speakers", "cause"),
    [("a p\nb p\n", "'c'"), ("x p\n", "names no cut"), ("a p\nb p\na q\n", "line 3"), ("a p\nb\nc q\n", "line 2")],
)
def test_a_speakers_file_that_would_leave_wrong_labels_is_refused(tmp_path, speakers, cause):
    with pytest.raises(InputError, match=cause):
        cuts(tmp_path, CHAPTERS, speakers)
