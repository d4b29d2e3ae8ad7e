from collections import Counter

import pytest
import torch

from p2a_plugin.models.brnn.kernels import launch, pace


@pytest.mark.parametrize(("most", "busy_best"), [(2, 1), (8, 2)])
def test_it_gives_way_to_another_job_and_takes_the_cores_back(monkeypatch, most, busy_best):
    """A simulated clock, on which too many threads are five times slower for a minute."""
    now, used = 0.0, {True: Counter(), False: Counter()}
    monkeypatch.setattr(pace, "perf_counter", lambda: now)
    monkeypatch.setattr(launch, "_limit", None)
    for size in pace.Pace(most).over([300, 900, 500] * 15_000, int):
        threads, busy = launch.thread_count(), 60 < now < 120
        seconds = 2e-5 * size * (5 if busy and threads > busy_best else threads**-0.5)
        used[busy][threads] += seconds
        now += seconds
    assert now > 180
    assert used[True][busy_best] > 0.75 * used[True].total()
    assert used[False][most] > 0.85 * used[False].total()


def test_torch_gets_its_threads_back_after_a_fault():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        with pytest.raises(KeyError), pace.paced():
            assert (torch.get_num_threads(), launch.thread_count()) == (1, 2)
            raise KeyError
        assert torch.get_num_threads() == 2
        torch.set_num_threads(1)
        assert launch.thread_count() == 1
    finally:
        torch.set_num_threads(before)
