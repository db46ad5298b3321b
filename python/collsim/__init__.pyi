import builtins
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import IO, Any, Literal, Protocol, TypeAlias, TypedDict, overload

from typing_extensions import Unpack

from ._errors import Error as Error
from ._errors import Note as Note

__version__: str

class _Frame(Protocol):
    @property
    def columns(self) -> Any: ...
    @property
    def to_csv(self) -> Any: ...

_Path: TypeAlias = str | PathLike[str]
_Input: TypeAlias = _Path | IO[str] | IO[bytes] | Mapping[str, Any] | Iterable[Mapping[str, Any]] | _Frame
_Inputs: TypeAlias = _Input | Iterable[_Input]
_Names: TypeAlias = str | Iterable[str]
_Size: TypeAlias = str | int
_Text: TypeAlias = Literal["csv", "table"]
_Json: TypeAlias = Literal["json"]
_Object: TypeAlias = dict[str, Any]
_Rows: TypeAlias = builtins.list[_Object]

class _Any(TypedDict, total=False):
    verbose: bool
    show: bool
    progress: Callable[[str, float], object] | None

class _Changes(_Any, total=False):
    nodes: int | None
    set: Mapping[str, Any] | _Names | None
    env: Mapping[str, Any] | _Names | None

class _System(_Changes, total=False):
    system: _Input | None

class _Effort(TypedDict, total=False):
    no_shortcuts: bool
    max_connections: int | None
    max_flows: int | None

class _Overwrite(TypedDict, total=False):
    force: bool

class _Call(TypedDict, total=False):
    collective: str | None
    protocol: str | None
    root: int | None

class _Data(TypedDict, total=False):
    files: _Inputs
    collective: str | None
    ranks: int | None
    gpu: str | None
    domain: int | None
    job: _Names | None
    column: Mapping[str, str] | _Names | None

class _Workload(TypedDict, total=False):
    workload: _Input | None
    sequence: _Size | None
    global_batch: int | None
    micro_batch: int | None
    precision: str | None

class _Pictures(TypedDict, total=False):
    trace: _Path | None
    plot: _Path | None

class _Job(TypedDict, total=False):
    ranks: int | None
    seed: int | None
    seeds: int | None
    fidelity: Literal["auto", "exact", "estimated", "packets"] | None

class _Experts(TypedDict, total=False):
    tokens: _Size | Iterable[_Size]
    workload: _Input | None
    hidden: int | None
    top_k: int | None
    experts: int | None
    max_nodes: int | None
    sms: int | None
    gate: Literal["random", "round_robin"] | None
    skew: float | None

class _Run(_Changes, _Experts, _Job, _Call, _Pictures, _Effort, _Overwrite, total=False):
    size: _Size | Iterable[_Size]
    algorithm: _Names | None
    schedule: _Inputs | None
    dtype: str | None
    op: str | None
    matrix: _Input | Iterable[Iterable[int]] | None
    placement: _Input | Iterable[int] | None
    queued: bool
    explain: bool

class _Sweep(_Any, _Effort, _Overwrite, total=False):
    out: _Path | None
    shard: str | None
    merge: bool
    slurm: int | None
    sbatch: _Names | None

class _Calibrate(_System, _Data, _Workload, _Overwrite, total=False):
    out: _Path | None
    hold_out: str | None
    pool: _Inputs | None
    predict_nodes: int | None
    predict_size: _Size | None
    predict_collective: str | None
    predict_algorithm: str | None
    parameters: bool

class _Validate(_System, _Data, _Workload, _Effort, _Overwrite, total=False):
    out: _Path | None
    max_error: float | None

class _Check(_System, _Data, _Effort, _Overwrite, total=False):
    strict: bool
    tolerance: float | None
    host_tolerance: float | None
    dip_tolerance: float | None
    out: _Path | None

class _Import(_Any, _Data, _Overwrite, total=False):
    nodes: int | None
    out: _Path | None

class _NcclTests(_System, _Effort, _Overwrite, total=False):
    command: _Names
    out: _Path | None

class _Replay(_System, _Job, _Effort, _Overwrite, total=False):
    files: _Inputs
    groups: _Input | None
    placement: _Input | Iterable[int] | None
    trace: _Path | None
    plot: _Path | None
    explain: bool

class _Train(_Changes, _Job, _Workload, _Pictures, _Effort, _Overwrite, total=False):
    top: int | None
    chakra: _Path | None
    explain: bool
    parallel: _Names | None
    algorithm: str | None
    placement: _Input | Iterable[int] | None
    summary: bool
    per_rank: bool
    total_tokens: str | float | None
    launch: Literal["megatron", "torchtitan"] | None

class _Decode(_Changes, _Effort, total=False):
    workload: _Input | None
    parallel: _Names | None
    batch: int | None
    prompt: _Size | None
    dispatch_dtype: str | None
    algorithm: str | None
    seed: int | None
    seeds: int | None
    fidelity: Literal["auto", "exact", "estimated", "packets"] | None

class _Verify(_Changes, _Call, _Overwrite, total=False):
    schedule: _Input | None
    export: _Path | None
    chakra: _Path | None
    algorithm: str | None
    size: _Size | None

class _Describe(_Changes, _Overwrite, total=False):
    plot: _Path | None

class _Show(_Changes, total=False):
    defaults: bool

@overload
def run(system: _Input, *, format: _Json = "json", **options: Unpack[_Run]) -> _Rows: ...
@overload
def run(system: _Input, *, format: _Text, **options: Unpack[_Run]) -> str: ...
@overload
def sweep(study: _Input, *, format: _Json = "json", **options: Unpack[_Sweep]) -> _Rows: ...
@overload
def sweep(study: _Input, *, format: _Text, **options: Unpack[_Sweep]) -> str: ...
@overload
def design(study: _Input, *, format: _Json = "json", **options: Unpack[_Sweep]) -> _Object: ...
@overload
def design(study: _Input, *, format: _Text, **options: Unpack[_Sweep]) -> str: ...
@overload
def calibrate(*inputs: _Inputs, format: _Json = "json", **options: Unpack[_Calibrate]) -> _Object: ...
@overload
def calibrate(*inputs: _Inputs, format: _Text, **options: Unpack[_Calibrate]) -> str: ...
@overload
def validate(*inputs: _Inputs, format: _Json = "json", **options: Unpack[_Validate]) -> _Object: ...
@overload
def validate(*inputs: _Inputs, format: _Text, **options: Unpack[_Validate]) -> str: ...
@overload
def check(*inputs: _Inputs, format: _Json = "json", **options: Unpack[_Check]) -> _Object: ...
@overload
def check(*inputs: _Inputs, format: _Text, **options: Unpack[_Check]) -> str: ...
@overload
def import_(*inputs: _Inputs, format: _Json = "json", **options: Unpack[_Import]) -> Any: ...
@overload
def import_(*inputs: _Inputs, format: _Text, **options: Unpack[_Import]) -> str: ...
@overload
def nccl_tests(*words: _Names, format: _Json = "json", **options: Unpack[_NcclTests]) -> _Rows: ...
@overload
def nccl_tests(*words: _Names, format: _Text, **options: Unpack[_NcclTests]) -> str: ...
@overload
def replay(*inputs: _Inputs, format: _Json = "json", **options: Unpack[_Replay]) -> _Rows: ...
@overload
def replay(*inputs: _Inputs, format: _Text, **options: Unpack[_Replay]) -> str: ...
@overload
def train(system: _Input, *, format: _Json = "json", **options: Unpack[_Train]) -> _Rows: ...
@overload
def train(system: _Input, *, format: _Text, **options: Unpack[_Train]) -> str: ...
@overload
def decode(system: _Input, *, format: _Json = "json", **options: Unpack[_Decode]) -> _Rows: ...
@overload
def decode(system: _Input, *, format: _Text, **options: Unpack[_Decode]) -> str: ...
@overload
def verify(system: _Input | None = None, *, format: _Json = "json", **options: Unpack[_Verify]) -> _Object: ...
@overload
def verify(system: _Input | None = None, *, format: _Text, **options: Unpack[_Verify]) -> str: ...
@overload
def list(what: str | None = None, *, format: _Json = "json", **options: Unpack[_Any]) -> _Rows: ...
@overload
def list(what: str | None = None, *, format: _Text, **options: Unpack[_Any]) -> str: ...
@overload
def show(system: _Input, *, format: _Json = "json", **options: Unpack[_Show]) -> _Object: ...
@overload
def show(system: _Input, *, format: _Text, **options: Unpack[_Show]) -> str: ...
@overload
def schema(kind: str, *, format: _Json = "json", **options: Unpack[_Any]) -> _Object: ...
@overload
def schema(kind: str, *, format: _Text, **options: Unpack[_Any]) -> str: ...
@overload
def describe(system: _Input, *, format: _Json = "json", **options: Unpack[_Describe]) -> _Object: ...
@overload
def describe(system: _Input, *, format: _Text, **options: Unpack[_Describe]) -> str: ...
