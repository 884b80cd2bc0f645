import math
from dataclasses import replace

import numpy as np
import pytest
import soundfile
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
        ("path,start_frame,end_frame\na.wav,50,200\n", "'start_frame', 'end_frame'"),
        ("path,from,to\na.wav,6,12\n", "'from', 'to'"),
        ("path,start,bis\na.wav,6,12\n", "'bis'"),
        ("path,time\na.wav,0:06-0:12\n", "'time'"),
        ("path,alku,loppu\na.wav,0:06,0:12\n", "'alku', 'loppu'"),
        ("id,path,alku,loppu\nx,a.wav,0,6\ny,a.wav,6,12\n", "'alku', 'loppu'"),
        ("path,start_s,start_ms\na.wav,6,7000\n", "disagrees with the column 'start_s'"),
        ("ID,duration,wav,start,stop\nu,12.0,a.wav,0,48000\n", "line 2.*samples"),
        ("path,start,end\na.wav,0,960000\n", "past 24 hours"),
        ("path,start,end\na.wav,0:06,0:61\n", "line 2: end '0:61'"),
        ("path\nfile:///a.wav\n", "never opened"),
        ("path,gender\na.wav,1\n", "line 2.*m or f"),
        ("path,speaker\na.wav,Ann\nb.wav,ann\n", "differ only in case"),
        ("path,speaker\na.wav,Ann\nb.wav,\uff21nn.\n", "differ only in case or form"),
        ("path,speaker,gender\na.wav,p,m\nb.wav,p,f\n", "'p' is m in the cut 'a.wav'"),
        ("path,speaker\n", "no cuts"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        cuts(tmp_path, text)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Begin Time - ss.msec;End Time - ss.msec", "6.0;12.5"),
        ("Begin Time - hh:mm:ss.ms;Begin Time - msec;End Time - msec;Duration - msec", "00:00:06.000;6000;12500;6500"),
        ("tmin;tmax", "6;12,5"),
        ("startTimeMs;endTimeMs", "6000;12500"),
        ("Start [s];Dur", "6;6.5"),
        ("onset;offset", "6;12.5"),
        ("offset_ms;length (s)", "6000;6.5"),
        ("seg_start;seg_end", "0:06;00:00:12,500"),
        ("start;end", "6 s;12500ms"),
        ("start;end;duration", "6;;6.5"),
        ("start;end;duration;offset;time", "6;12.5;300;1;17"),
        ("start_sample;end_sample", "48000;100000"),
    ],
)
def test_times_in_their_usual_spellings_and_units(tmp_path, header, row):
    soundfile.write(tmp_path / "a.wav", np.zeros(80), 8000)
    assert cuts(tmp_path, f"path;{header}\na.wav;{row}\n")[0].source.spans == ((6, 12.5),)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("duration;up_votes;down_votes", "3;0;2"),
        ("start_date;timestamp;from;to", "2020-01-31;1700000000;Ann;Ben"),
        ("sentiment;signal_to_noise;speech_s", "1;20.5;3"),
        ("time;start;end", "14:05;;"),
    ],
)
def test_columns_that_are_not_a_cuts_times_are_passed_over(tmp_path, header, row):
    assert cuts(tmp_path, f"path;{header}\na.wav;{row}\n")[0].source.spans == ()


@pytest.mark.parametrize(
    ("header", "row", "span"),
    [
        ("start_ns,end_ns", "6000000000,12000000000", (6, 12)),
        ("Begin (us),Duration (us)", "6000000,6000000", (6, 12)),
        ("start,end", "6 sec,12000 ms", (6, 12)),
        ("start,end", "6,NA", (6, float("inf"))),
        ("start,end", "6,nan", (6, float("inf"))),
    ],
)
def test_small_units_and_missing_times(tmp_path, header, row, span):
    assert cuts(tmp_path, f"path,{header}\na.wav,{row}\n")[0].source.spans == (span,)


@pytest.mark.parametrize("span", ["6s-12s", "0:06–0:12"])
def test_a_span_in_the_path_as_people_type_it(tmp_path, span):
    assert cuts(tmp_path, f"path\na.wav@{span}\n")[0].source.spans == ((6, 12),)


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("path,ini,fim\na.wav,6.0,12.5\n", "ini"),
        ("path,part\na.wav,0:06-0:12\n", "part"),
        ("path,start,num_samples\na.wav,6,48000\n", "num_samples"),
        ('{"audio_filepath": "a.wav", "duration": 6, "t0": 6}\n', "t0"),
    ],
)
def test_times_under_a_name_that_says_nothing_are_named(tmp_path, text, column):
    with pytest.raises(InputError, match=f"may have times in '{column}'"):
        cuts(tmp_path, text)


def test_milliseconds_that_may_have_a_thousands_point(tmp_path):
    with pytest.raises(InputError, match=r"line 2: end_ms '6\.250' may have a decimal or a thousands mark"):
        cuts(tmp_path, "path;start_ms;end_ms\na.wav;500;6.250\n")


def test_labels_with_exponents(tmp_path):
    (tmp_path / "talk.wav").touch()
    (tmp_path / "talk.txt").write_text("5e-01\t6.0e+00\tada\n")
    assert read_corpus(tmp_path / "talk.txt").cuts[0].source.spans == ((0.5, 6),)


def test_common_voice_as_it_is(tmp_path):
    (tmp_path / "clips").mkdir()
    (tmp_path / "clips/b.mp3").touch()
    genders = {"a": "do_not_wish_to_say", "b": "female_feminine", "c": "intersex", "d": "transgender"}
    rows = "".join(f'{name}\t{name}.mp3\t"Wait, he said.\t{gender}\n' for name, gender in genders.items())
    assert cuts(tmp_path, "client_id\tpath\tsentence\tgender\n" + rows) == [
        Cut(f"{name}.mp3", Source(f"{tmp_path}/clips/{name}.mp3"), name, None, "f" if name == "b" else None)
        for name in genders
    ]
    changed = cuts(tmp_path, "client_id\tpath\tsentence\tgender\np\ta.mp3\tHi\tmale\np\tb.mp3\tHi\tfemale\n")
    assert [cut.gender for cut in changed] == [None, None]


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
