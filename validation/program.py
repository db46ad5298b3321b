"""Runs the collsim that a script's first argument names, or else the release build."""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Row = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
COLLSIM = sys.argv[1] if len(sys.argv) > 1 else str(ROOT / "target/release/collsim")
SCRATCH = tempfile.TemporaryDirectory()
FITTED = Path(SCRATCH.name, "fitted.toml")


def collsim(*words: str | Path) -> Any:
    done = subprocess.run([COLLSIM, *words, "--format", "json"], check=True, capture_output=True)
    return json.loads(done.stdout)


def written(rows: list[Row]) -> Path:
    """As a table, which the next call replaces."""
    path = Path(SCRATCH.name, "rows.csv")
    with path.open("w") as table:
        writer = csv.DictWriter(table, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path
