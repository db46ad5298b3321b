"""A long call leaves the interpreter alive."""

import multiprocessing
import os
import signal
import threading
from pathlib import Path

import pytest

import collsim

# Hours of work.
LONG = {
    "system": "h100-cluster",
    "nodes": [*range(2000, 2100)],
    "size": "1MiB..1GiB",
    "algorithm": "nccl-tree",
    "fidelity": "exact",
}


def small_call():
    return collsim.run("sip6", size=8)


def test_other_threads_can_call_meanwhile_and_ctrl_c_stops_a_sweep():
    has_begun, answers = threading.Event(), []

    def interrupt():
        has_begun.wait()
        answers.append(small_call())
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        collsim.sweep(LONG, out="results", progress=lambda *_: has_begun.set())
    assert answers == [small_call()]
    assert not Path("results/results.csv").exists()


def test_progress_can_cancel():
    def give_up(activity, share):
        raise TimeoutError(activity)

    with pytest.raises(TimeoutError, match="sweeping"):
        collsim.sweep(LONG, progress=give_up)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_can_call():
    expected = small_call()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(small_call).get(60) == expected
