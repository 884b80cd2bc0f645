import numpy as np

from wienervox.storage.rounding import in_bytes, rounded


def test_rounding_is_close_and_changes_nothing_the_second_time(rng):
    array = np.float32(rng.standard_t(3, (50, 7, 40)) * 10.0 ** rng.uniform(-8, 8, (50, 7, 1)))
    array[0] = 0
    codes, steps = in_bytes(once := rounded(array))
    assert in_bytes(array) is None
    assert (np.abs(once - array) <= np.abs(array).max(axis=-1, keepdims=True) / 127).all()
    assert codes.dtype == np.int8 and once.dtype == np.float32
    assert rounded(once).tobytes() == once.tobytes() == (codes * steps).tobytes()
