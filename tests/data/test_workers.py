import threading

import pytest

from limen.core.threads import core_count
from limen.data.run import open_workers


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setenv("LIMEN_THREADS", "3")


def test_results_come_in_order_when_the_first_finishes_last():
    others_done = threading.Event()

    def work(piece):
        if piece == 0:
            assert others_done.wait(30)
        if piece == 4:
            others_done.set()
        return piece * 10

    with open_workers() as workers:
        assert list(workers.map(work, range(20))) == list(range(0, 200, 10))


def test_pieces_are_drawn_only_a_little_ahead_of_a_slow_writer():
    drawn = []
    with open_workers() as workers:
        for result in workers.map(abs, (drawn.append(piece) or piece for piece in range(100))):
            assert len(drawn) - result <= 7


def test_work_on_a_worker_starts_no_threads_of_its_own():
    with open_workers() as workers:
        assert list(workers.map(lambda _: core_count(), range(3))) == [1, 1, 1]


def test_an_error_stops_the_remaining_pieces():
    started = []

    def work(piece):
        started.append(piece)
        return 1 / (piece - 2)

    with pytest.raises(ZeroDivisionError), open_workers() as workers:
        list(workers.map(work, range(1000)))
    assert len(started) < 20
