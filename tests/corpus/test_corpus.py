import numpy as np
import pytest

from wienervox.audio.source import parse_audio
from wienervox.corpus.corpus import Corpus, Cut
from wienervox.corpus.embeddings import write_embeddings
from wienervox.corpus.reader import read_corpus
from wienervox.errors import InputError


def corpus_of(*names):
    return Corpus(tuple(Cut(name, parse_audio(name, "/data")) for name in names))


def test_a_voxceleb_list_finds_its_cuts_under_another_root_and_extension():
    corpus = corpus_of("aac/id1/x/00001.m4a", "aac/id2/y/00001.m4a", "aac/id2/y/00002.m4a")
    names = ["id2/y/00001.wav", r"id1\x\00001.wav", "data/aac/id2/y/00002.wav", "00001.wav", "id1/y/00001.wav", "0002"]
    assert corpus.find(names).tolist() == [1, 0, 2, -1, -1, -1]


def test_a_nist_side_finds_its_channel_and_no_other():
    corpus = corpus_of("tel/abc.sph:A", "tel/abc.sph:B", "mic/def.sph", "tel/ghi.sph:B")
    names = ["abc:A", "abc:b", "tel/abc.sph:a", "abc", "def:A", "def:B", "ghi:A", "ghi"]
    assert corpus.find(names).tolist() == [0, 1, 0, -1, 2, -1, -1, 3]


def test_ids_are_text_and_the_closest_spelling_wins():
    corpus = corpus_of("001", "1", "Jose\u0301/a b.wav", "old/José/a b.wav", "x.wav", "x.flac")
    assert corpus.find(["1", "001", "01", "José/a b.wav", "x.flac", "x"]).tolist() == [1, 0, -1, 2, 5, -1]


def test_selection_keeps_cuts_and_vectors_together():
    corpus = Corpus.from_arrays(np.arange(6.0).reshape(3, 2), [7, None, 9], ids=["a", "b", "c"])
    for chosen in ([0, 2], np.array([True, False, True])):
        part = corpus.select(chosen)
        assert [(cut.id, cut.speaker) for cut in part.cuts] == [("a", "7"), ("c", "9")]
        assert part.vectors.tolist() == [[0, 1], [4, 5]]
        assert part.find(["c", "b"]).tolist() == [1, -1]
    assert len(corpus.select([])) == 0


def test_audio_arrays():
    corpus = Corpus.from_arrays([np.ones(9), np.ones(5)], ["a", float("nan")], rate=16000, genders=["Female", ""])
    found = [(cut.id, cut.speaker, cut.gender, len(cut.source.samples), cut.source.rate) for cut in corpus.cuts]
    assert (corpus.kind, found) == ("audio", [("0", "a", "f", 9, 16000), ("1", None, None, 5, 16000)])


def test_embeddings_read_back_and_merge(tmp_path):
    write_embeddings(tmp_path / "a.npz", ["001", "é b"], np.eye(2, dtype=np.float32), ["x", None])
    np.savez(tmp_path / "b.npz", ids=np.array([b"c"]), vectors=[[2, 3]], speakers=[5])
    corpus = read_corpus([tmp_path / "a.npz", tmp_path / "b.npz"])
    assert [(cut.id, cut.speaker) for cut in corpus.cuts] == [("001", "x"), ("é b", None), ("c", "5")]
    assert [cut.part[-5:] for cut in corpus.cuts] == ["a.npz", "a.npz", "b.npz"]
    assert corpus.vectors.tolist() == [[1, 0], [0, 1], [2, 3]]
    with pytest.raises(InputError, match="'001' is twice"):
        read_corpus([tmp_path / "a.npz"] * 2)
    with pytest.raises(InputError, match="dimension 2, but arrays holds embeddings of dimension 3"):
        read_corpus([tmp_path / "a.npz", Corpus.from_arrays(np.eye(3))])


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"ids": np.array(["a"], object), "vectors": [[1.0]]}, "Python objects"),
        ({"names": ["a"], "vectors": [[1.0]]}, "need 'ids' and 'vectors'"),
        ({"ids": ["a", "b"], "vectors": [[1.0], [np.nan]]}, "'b' has NaN"),
        ({"ids": ["a"], "vectors": [[1.0], [2.0]]}, "list of 2 ids"),
        ({"ids": ["a", "a"], "vectors": [[1.0], [2.0]]}, "'a' is twice"),
        (None, "damaged"),
    ],
)
def test_bad_embeddings_are_named(tmp_path, arrays, cause):
    (tmp_path / "x.npz").write_bytes(b"PK\3\4 cut short")
    if arrays:
        np.savez(tmp_path / "x.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        read_corpus(tmp_path / "x.npz")
