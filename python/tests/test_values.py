"""What Python users pass and get back."""

import io
import pickle
import re
from pathlib import Path

import numpy
import pandas
import pytest
from nbclient import NotebookClient
from nbformat import read

import collsim

ROOT = Path(__file__).parents[2]
SWITCH = {"level": [{"name": "net", "topology": "switch", "shape": [4], "bandwidth": "1 GB/s", "latency": "1 us"}]}


def ring(rounds):
    def steps(me):
        return [step for it in range(rounds) for step in [("send", me + 1, me - it), ("receive", me - 1, me - it - 1)]]

    return {"collective": "all_gather", "ranks": [steps(me) for me in range(4)]}


def test_results_go_into_pandas_and_numpy_values_come_in():
    frame = pandas.DataFrame(collsim.run("sip6", size=2 ** numpy.arange(3, 6), nodes=numpy.int64(4)))
    assert frame[["size_bytes", "ranks"]].to_numpy().tolist() == [[8, 64], [16, 64], [32, 64]]


def test_data_may_be_a_path_a_text_a_file_rows_or_a_frame(log):
    Path("run.log").write_text(log)
    rows = collsim.import_("run.log")
    forms = [
        Path("run.log"),
        log,
        log.encode(),
        io.StringIO(log),
        io.BytesIO(log.encode()),
        rows,
        pandas.DataFrame(rows),
    ]
    summaries = [collsim.validate(form, system="v100x4")["summary"] for form in forms]
    assert summaries[0]["count"] == 8
    assert all(summary == summaries[0] for summary in summaries)


def test_a_fit_predicts_without_a_file(log):
    row = collsim.run(collsim.calibrate(log)["system"], size="1MiB")[0]
    assert row["time_low_us"] < row["time_us"] < row["time_high_us"]
    assert not list(Path().iterdir())


def test_a_schedule_as_data_is_proved_and_timed():
    assert [collsim.verify(schedule=ring(rounds))["correct"] for rounds in (2, 3)] == [False, True]
    # Three rounds of two links and 1,000 bytes.
    assert collsim.run(SWITCH, size=4000, schedule=ring(3))[0]["time_us"] == 9
    with pytest.raises(collsim.Error) as raised:
        collsim.run(SWITCH, size=4000, schedule=ring(2))
    assert raised.value.kind == "wrong_schedule"


@pytest.mark.parametrize(
    ("key", "value"),
    [("nodes", -1), ("nodes", float("nan")), ("nods", 4), ("root", 2), ("op", object()), ("format", "x")],
)
def test_bad_input_names_its_keyword(key, value):
    with pytest.raises(collsim.Error) as raised:
        collsim.run("sip6", size=8, **{key: value})
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.kind, error.key) == ("input", key)
    assert "--" not in str(error)


def test_verbose_gives_each_assumption_its_reason():
    call = {"system": "sip6", "size": 8, "algorithm": "nccl-ring"}
    with pytest.warns(collsim.Note) as brief:
        collsim.run(**call)
    with pytest.warns(collsim.Note) as verbose:
        collsim.run(**call, verbose=True)
    assert any("verbose= says why" in str(note.message) for note in brief)
    assert any("has no [nccl] section" in str(note.message) for note in verbose)


def test_notes_are_warnings_at_the_callers_line():
    with pytest.warns(collsim.Note, match="only 1 to 8 nodes") as notes:
        collsim.run("abci-v100", nodes=64, size=8)
    assert notes[0].filename == __file__


def test_the_notebook_runs_and_shows_plots():
    examples = ROOT / "examples"
    notebook = read(examples / "logs_to_prediction.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": examples}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/svg+xml" in output.get("data", {}) for output in outputs)


def test_the_manuals_examples_run():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference/python.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(blocks), names)
    assert (len(names["frame"]), names["rows"][0]["algorithm"]) == (11, "custom")
