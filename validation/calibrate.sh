#!/usr/bin/env bash
# Makes the bundled systems from their nominal descriptions and their data. With names, only those; `runs` is the
# GPUs' default rates for training. They make up the pool of other fits, so none inherits from it.
# COLLSIM is the program to run, and OUT the folder to write to in place of configs/.
set -euo pipefail
cd "$(dirname "$0")/.."
collsim=${COLLSIM:-cargo run --release --quiet --}
configs=${OUT:-configs}
mkdir -p "$configs/systems" "$configs/training"

names=("$@")
if [[ ${#names[@]} == 0 ]]; then
  mapfile -t names < <(basename --suffix=.toml configs/nominal/*.toml)
  names+=(runs)
fi

# A GPU's default rates for training: the [training] section of a fit to one table of runs.
fit_runs() {
  local gpu=$1 system=$2 table=$3 whole
  whole=$(mktemp)
  $collsim calibrate --system "$configs/systems/$system.toml" "validation/runs/$table.csv" --pool none --out "$whole"
  sed -n '/^\[training\]/,/^\[calibration\]/{/^\[calibration\]/!p}' "$whole" >"$configs/training/$gpu-$table.toml"
  rm "$whole"
}

for name in "${names[@]}"; do
  echo "== $name"
  if [[ $name == runs ]]; then
    for table in dgxc-nemo-h100 mosaic-mpt-fsdp; do fit_runs h100 h100-cluster $table; done
    for table in megatron-weak-a100 mosaic-mpt-fsdp selene-recompute; do fit_runs a100 sophia-a100 $table; done
    # Five runs of one job tell only of the experts.
    fit_runs h100 h100-cluster qwen3-moe-h100
    sed -i '/^\[training\]/,/^$/{/^\[\|^expert_\|^$/!d}' "$configs/training/h100-qwen3-moe-h100.toml"
    continue
  fi
  start=configs/nominal/$name.toml out=$configs/systems/$name.toml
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
