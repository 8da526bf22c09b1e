import weakref
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limen.data.run import open_workers
from limen.data.scenes.grid import Piece
from limen.data.scenes.maps.seams import map_with_margins


def cut(shape, block):
    return [
        Piece(top, left, min(block[0], shape[0] - top), min(block[1], shape[1] - left))
        for top in range(0, shape[0], block[0])
        for left in range(0, shape[1], block[1])
    ]


sides = st.tuples(st.integers(1, 25), st.integers(1, 25))


@given(shape=sides, block=sides, radius=st.integers(0, 4))
def test_every_block_gets_its_true_margin_from_one_scoring(shape, block, radius):
    scene = np.random.default_rng(0).random((2, *shape), np.float32)
    padded = np.pad(scene, [(0, 0), (radius, radius), (radius, radius)])
    windows, scored = cut(shape, block), []

    def score(window):
        scored.append(window)
        return scene[:, window.row :, window.column :][:, : window.height, : window.width]

    with open_workers() as workers:
        margins = list(map_with_margins(workers, score, lambda _, scores: scores, windows, radius))

    assert Counter(scored) == Counter(windows)
    for w, scores in zip(windows, margins, strict=True):
        expected = padded[:, w.row : w.row + w.height + 2 * radius, w.column : w.column + w.width + 2 * radius]
        np.testing.assert_array_equal(scores, expected)


def test_scores_of_finished_rows_are_let_go(monkeypatch):
    monkeypatch.setenv("LIMEN_THREADS", "2")
    made, most_alive = [], 0

    def score(window):
        scores = np.zeros((1, 8, 8), np.float32)
        made.append(weakref.ref(scores))
        return scores

    with open_workers() as workers:
        for _ in map_with_margins(workers, score, lambda *_: None, cut((800, 40), (8, 8)), 3):
            most_alive = max(most_alive, sum(scores() is not None for scores in list(made)))
    assert len(made) == 500
    assert most_alive <= 20


def test_an_error_in_a_neighbour_reaches_the_caller():
    def score(window):
        if window.row == 16:
            raise OSError("tile is damaged")
        return np.zeros((1, 8, 8), np.float32)

    with open_workers() as workers, pytest.raises(OSError, match="tile is damaged"):
        list(map_with_margins(workers, score, lambda *_: None, cut((80, 40), (8, 8)), 3))
