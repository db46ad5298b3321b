#!/usr/bin/env bash
# Makes the bundled systems from their nominal descriptions and their data. With names, only those.
# They make up the pool of other fits, so none inherits from it.
set -euo pipefail
cd "$(dirname "$0")/.."
collsim=${COLLSIM:-cargo run --release --quiet --}

names=("$@")
if [[ ${#names[@]} == 0 ]]; then
  mapfile -t names < <(basename --suffix=.toml configs/nominal/*.toml)
fi
for name in "${names[@]}"; do
  echo "== $name"
  start=configs/nominal/$name.toml out=configs/systems/$name.toml
  if compgen -G "validation/$name/*.csv" >/dev/null; then
    $collsim calibrate --system "$start" validation/"$name"/*.csv --pool none --out "$out"
    continue
  fi
  # Training: a folder for each workload, whose rates join those of the ones before.
  for steps in validation/"$name"/*/step_*.csv; do
    $collsim calibrate --system "$start" --workload "$(basename "$(dirname "$steps")")" "$steps" --out "$out.new"
    mv "$out.new" "$out"
    start=$out
  done
done
