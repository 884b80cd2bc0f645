"""Large float32 matrix products, cut into fixed tiles and spread over the threads."""

from typing import Any

from wienervox.device import block_size, namespace, to_device, zeros
from wienervox.parallel import for_slices

_TILE = 1024  # columns; a tile of the result stays in the cache while it is added
_SMALL = 2e7  # multiplications; below this, starting threads costs more than it gains


def product(left: Any, right: Any, *, add_to: Any = None) -> Any:
    """``left @ right`` for (M, K) and (K, N), on the device in use; added in place to ``add_to`` if that is given."""
    left, right = to_device(left), to_device(right)
    (rows, inner), columns = left.shape, right.shape[1]
    if add_to is None and rows * inner * columns < _SMALL:
        return left @ right
    result = zeros(rows, columns) if add_to is None else add_to

    def tile(part: slice) -> None:
        factors, target = (
            ((left, right[:, part]), result[:, part]) if by_columns else ((left[part], right), result[part])
        )
        if add_to is None:
            namespace().matmul(*factors, out=target)
        else:
            target += factors[0] @ factors[1]

    by_columns, longest = columns >= rows, max(rows, columns)
    tiles = 2 * -(-longest // (2 * block_size(_TILE)))  # an even number, so that two threads finish together
    for_slices(tile, longest, -(-longest // max(tiles, 1)))
    return result
