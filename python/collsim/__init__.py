"""A fast, self-calibrating simulator of collective communication.

Each function is a command of `collsim`. It takes that command's options as keywords, and returns what `--format json`
prints, as lists and dicts:

    rows = collsim.run(system="sip6", size="1KiB..1MiB", set={"sip.topology": "mesh"})
    pandas.DataFrame(rows)

Where a command takes a file, a function also takes its text, an open file, a dict of its keys or a data frame. Bad
input raises `Error`, notes are `Note` warnings, and Ctrl-C stops a call.
"""

from ._calls import command as _command
from ._errors import Error, Note
from ._native import VERSION as __version__

run = _command("run", "system")
sweep = _command("sweep", "study")
design = _command("design", "study")
calibrate = _command("calibrate", "files")
validate = _command("validate", "files")
check = _command("check", "files")
import_ = globals()["import"] = _command("import", "files")
nccl_tests = _command("nccl-tests", "command")
replay = _command("replay", "files")
train = _command("train", "system")
decode = _command("decode", "system")
verify = _command("verify", "system")
describe = _command("describe", "system")
list = _command("list", "what")
show = _command("show", "system")
schema = _command("schema", "kind")

# Without `list`, so that `import *` leaves the built-in alone.
__all__ = [
    "Error",
    "Note",
    "__version__",
    "calibrate",
    "check",
    "decode",
    "describe",
    "design",
    "import_",
    "nccl_tests",
    "replay",
    "run",
    "schema",
    "show",
    "sweep",
    "train",
    "validate",
    "verify",
]
