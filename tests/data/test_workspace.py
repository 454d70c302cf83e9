"""Working arrays share memory only with those that are gone."""

import numpy as np

from wocbots.data.workspace import working_array

SHAPE = 100, 1000


def test_memory_is_reused_only_once_every_view_is_gone():
    view = working_array(SHAPE, np.float32)[:5].T
    address = view.ctypes.data
    other = working_array(SHAPE, np.float32)
    assert not np.shares_memory(view, other)
    del view
    assert working_array(SHAPE, np.float32).ctypes.data == address
