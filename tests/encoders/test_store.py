"""Records come back from memory and from the work folder as they went in, whichever cuts are asked for."""

import numpy as np
import pytest

from wienervox.encoders import store as store_module
from wienervox.encoders.store import FileShard, Store, writing_shard
from wienervox.errors import ResourceError
from wienervox.storage.work import Work


def choices(rng, count):
    return [slice(None), slice(3, count - 2), slice(0), rng.integers(count, size=30), np.arange(count)[::-1]]


def stored(rng, cuts, layout, work):
    """A store of ``cuts`` in shards of eight, each written in a random order."""
    stores = []
    for first in range(0, len(cuts), 8):
        own, shard = cuts[first : first + 8], work and FileShard(work, str(first))
        with writing_shard(layout, len(own), shard) as writer:
            for cut in rng.permutation(len(own)):
                writer.write(cut, own[cut])
        stores.append(Store(layout, (shard or writer.in_memory(),), np.insert(writer.places, 0, 0, axis=1)))
    return Store.joined(stores)


@pytest.mark.parametrize("on_disk", [False, True])
def test_frames_are_read_in_bounded_pieces(rng, tmp_path, monkeypatch, on_disk):
    monkeypatch.setattr(store_module, "_PIECE", 20)
    cuts = [rng.random((length, 3), np.float32) for length in rng.choice([0, 1, 5, 9, 20, 70], 24)]
    store = stored(rng, [[cut] for cut in cuts], ((3,),), Work(tmp_path) if on_disk else None)
    for rows in choices(rng, len(cuts)):
        pieces, wanted = list(store.select(rows).pieces()), [cuts[cut] for cut in np.arange(len(cuts))[rows]]
        assert all(len(piece) <= 20 for _, piece in pieces)
        np.testing.assert_array_equal(store.read(rows)[0], np.concatenate([cuts[0][:0], *wanted]))
        for row, cut in enumerate(wanted):
            np.testing.assert_array_equal(np.concatenate([cut[:0], *(own for at, own in pieces if at == row)]), cut)


def test_statistics_are_read_by_row_and_a_lost_shard_is_an_error(rng, tmp_path):
    counts, sums, layout = rng.random((23, 4), np.float32), rng.random((23, 4, 3), np.float32), ((4,), (4, 3))
    store = stored(rng, list(zip(counts[:, None], sums[:, None], strict=True)), layout, Work(tmp_path))
    for rows in choices(rng, 23):
        for found, expected in zip(store.read(rows), (counts, sums), strict=True):
            np.testing.assert_array_equal(found, expected[rows])
    assert store.shards[2].holds(7, layout)
    (tmp_path / "16.f1").write_bytes((tmp_path / "16.f1").read_bytes()[:-4])
    (tmp_path / "0.f0").unlink()
    assert not store.shards[2].holds(7, layout)
    for rows in (slice(2), slice(16, 23)):
        with pytest.raises(ResourceError, match="Files have gone"):
            store.read(rows)


def test_a_coarse_shard_halves_large_arrays_of_any_size_and_keeps_small_ones_exact(rng, tmp_path):
    large = (rng.standard_normal((9, 8, 5)) * 10.0 ** rng.integers(-20, 20, (9, 1, 1))).astype(np.float32)
    small, layout, shard = rng.random((9, 3), np.float32), ((8, 5), (3,)), FileShard(Work(tmp_path), "a", coarse=True)
    with writing_shard(layout, 1, shard) as writer:
        writer.write(0, [large, small])
    assert shard.holds(9, layout) and (tmp_path / "a.f0").stat().st_size == large.nbytes // 2
    found = Store.of_shard(layout, shard, 9).read(rows := np.array([7, 2, 3, 4, 0]))
    np.testing.assert_allclose(found[0], large[rows], rtol=2**-8)
    np.testing.assert_array_equal(found[1], small[rows])
