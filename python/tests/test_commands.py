"""Each function against its command."""

import ast
import json
import re
import shlex
import subprocess
import sysconfig
from pathlib import Path

import pytest

import collsim
from collsim import _native

COMMAND = Path(sysconfig.get_path("scripts"), "collsim")
STEP = {"workload": "qwen15-1.8b-8k", "parallel": "dp2-pp4"}
CALLS = {
    "run --system sip6 --size 1KiB..1MiB --set sip.topology=mesh --explain": lambda: collsim.run(
        system="sip6", size="1KiB..1MiB", set={"sip.topology": "mesh"}, explain=True
    ),
    "sweep root-position --out results": lambda: collsim.sweep("root-position"),
    "design design.toml": lambda: collsim.design("design.toml"),
    "calibrate run.log --out new.toml": lambda: collsim.calibrate("run.log"),
    "validate --system v100x4 run.log --max-error 0": lambda: collsim.validate(
        [Path("run.log")], system="v100x4", max_error=0
    ),
    "check run.log run.log": lambda: collsim.check("run.log", "run.log"),
    "import run.log": lambda: collsim.import_("run.log"),
    "nccl-tests --system v100x4 --env NCCL_ALGO=Tree -- all_reduce_perf -g 4": lambda: collsim.nccl_tests(
        ["all_reduce_perf", "-g", "4"], system="v100x4", env={"NCCL_ALGO": "Tree"}
    ),
    "replay --system v100x4 manifest.txt": lambda: collsim.replay("manifest.txt", system="v100x4"),
    "train --system ascend-910b3 --workload qwen15-1.8b-8k --parallel dp2-pp4": lambda: collsim.train(
        "ascend-910b3", **STEP
    ),
    "decode --system h100-cluster --workload llama3-70b-8k --seeds 2": lambda: collsim.decode(
        "h100-cluster", workload="llama3-70b-8k", seeds=2
    ),
    "verify --system sip6 --algorithm ring": lambda: collsim.verify(system="sip6", algorithm="ring"),
    "describe --system sip6": lambda: collsim.describe("sip6"),
    "list systems": lambda: collsim.list("systems"),
    "show --system sip6 --nodes 16": lambda: collsim.show(system="sip6", nodes=16),
    "schema study": lambda: collsim.schema("study"),
}
NAMES = [line.split()[0] for line in CALLS]


def printed(*words):
    return subprocess.run([COMMAND, *words], capture_output=True, text=True, check=False).stdout


@pytest.mark.parametrize("line", CALLS)
def test_a_function_returns_what_its_command_prints(line, log):
    Path("run.log").write_text(log)
    Path("design.toml").write_text("system = 'sip6'\ngoal = {}\nmix = [{ size = 8 }]")
    Path("manifest.txt").write_text("command_01=all_reduce_perf -b 1M -e 4M -f 2 -g 4\n")
    assert CALLS[line]() == json.loads(printed("--format", "json", *shlex.split(line)))


def test_every_command_has_a_function():
    listed = re.findall(r"^  ([a-z-]+) ", printed("--help").split("Options:")[0], re.MULTILINE)
    assert set(listed) - {"help", "completions", "serve"} == set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_the_stubs_have_the_options_of_the_library(name):
    stubs = ast.parse(Path(collsim.__file__).with_suffix(".pyi").read_text())
    defined = {node.name: node for node in stubs.body if isinstance(node, ast.ClassDef | ast.FunctionDef)}

    def keys(typed_dict):
        own = {field.target.id for field in typed_dict.body if isinstance(field, ast.AnnAssign)}
        return own.union(*(keys(defined[base.id]) for base in typed_dict.bases if base.id in defined))

    arguments = defined[getattr(collsim, name.replace("-", "_")).__name__].args
    stubbed = keys(defined[arguments.kwarg.annotation.slice.id]) | {argument.arg for argument in arguments.args}
    assert stubbed - {"verbose", "show", "progress", "env"} == {key for key, _ in _native.help(name)[1]}
