import warnings

import pytest

import collsim


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    warnings.simplefilter("ignore", collsim.Note)


@pytest.fixture
def log():
    return collsim.nccl_tests("all_reduce_perf -b 1K -e 16M -f 4 -g 4", system="v100x4", format="table")
