"""Which tile a resident block works on next. Subclasses rely on the underscored names, so those are TileLang's."""

import tilelang
import tilelang.language as T


class BaseTileScheduler:
    """Counts tiles. A subclass sets `_total_tiles`, and turns a number into a place in `update_current_idx`."""

    m_idx = property(lambda self: self._m_idx)
    n_idx = property(lambda self: self._n_idx)
    linear_idx = property(lambda self: self._linear_idx)
    current_iter = property(lambda self: self._current_iter)

    def __init__(self, stateful=True, name=None):
        self._stateful, self._total_tiles = stateful, 0
        for variable in ("_m_idx", "_n_idx", "_linear_idx", "_current_iter") if stateful else ():
            setattr(self, variable, T.alloc_var(T.int32))

    def update_current_idx(self, linear_idx):
        raise NotImplementedError("a scheduler must define update_current_idx")

    @T.inline
    def _move_to(self, number, turn):
        assert self._stateful, "with stateful=False a scheduler has only coord(tile_id)"
        self._linear_idx[0], self._current_iter[0] = number, turn
        self.update_current_idx(number)

    def init(self, linear_init):
        self._move_to(linear_init, 0)

    def next_tile(self, step):
        self._move_to(self.linear_idx + step, self.current_iter + 1)

    def valid(self):
        return self.linear_idx < self._total_tiles


class PersistentTileScheduler(BaseTileScheduler):
    """Numbers the tiles panel by panel. A panel is `swizzle_size` tiles wide, or what is left, and is crossed first."""

    def __init__(
        self,
        num_m_tiles,
        num_n_tiles,
        num_workers=None,
        swizzle_size=1,
        column_major=True,
        cluster_size=1,
        stateful=True,
        name=None,
    ):
        super().__init__(stateful)
        assert cluster_size > 0, "cluster_size must be positive"
        assert not isinstance(swizzle_size, int) or swizzle_size > 0, "swizzle_size must be positive"
        self.swizzle_size, self.cluster_size = swizzle_size, cluster_size
        self.num_workers = max(tilelang.get_num_sms() // cluster_size, 1) if num_workers is None else num_workers
        self._order = slice(None, None, 1 if column_major else -1)
        self._length, self._width = (T.ceildiv(num_m_tiles, cluster_size), num_n_tiles)[self._order]
        self._total_tiles = self._length * self._width

    def coord(self, tile_id):
        panel, place = divmod(tile_id, T.max(self._length * self.swizzle_size, 1))
        first = panel * self.swizzle_size
        along, across = divmod(place, T.max(T.min(self._width - first, self.swizzle_size), 1))
        return (along, first + across)[self._order]

    @T.inline
    def update_current_idx(self, linear_idx):
        self._m_idx[0], self._n_idx[0] = self.coord(linear_idx)

    def init(self, worker_id):
        super().init(worker_id)

    def next_tile(self):
        super().next_tile(self.num_workers)
