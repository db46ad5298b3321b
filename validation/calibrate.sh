#!/usr/bin/env bash
# Makes the bundled systems from their nominal descriptions and their data. With names, only those; `runs` is the
# GPUs' default rates for training, and `fused` the costs of their kernels for experts and serving. They make up the pool of other fits, so none inherits from it.
# COLLSIM is the program to run, and OUT the folder to write to in place of configs/.
set -euo pipefail
cd "$(dirname "$0")/.."
collsim=${COLLSIM:-cargo run --release --quiet --}
configs=${OUT:-configs}
mkdir -p "$configs/systems" "$configs/training" "$configs/fused"

names=("$@")
if [[ ${#names[@]} == 0 ]]; then
  mapfile -t names < <(basename --suffix=.toml configs/nominal/*.toml)
  names+=(fused runs)
fi

# Keeps the tables of a fit that match a pattern.
fit_part() {
  local out=$1 tables=$2 whole
  whole=$(mktemp)
  $collsim calibrate "${@:3}" --pool none --out "$whole"
  awk -v tables="$tables" '/^\[/ { keep = $0 ~ tables } keep' "$whole" >"$configs/$out.toml"
  rm "$whole"
}

# A GPU's default rates for training, from one table of runs.
fit_runs() {
  fit_part "training/$1-$3" '^.+training' --system "$configs/systems/$2.toml" "validation/runs/$3.csv"
}

# The costs of a GPU's fused kernels. They start from those on stdin, and not from their own earlier fit.
fit_fused() {
  local gpu=$1 system=$2 start
  start=$(mktemp)
  cat "configs/nominal/$system.toml" - >"$start"
  fit_part "fused/$gpu" '^.nccl.fused' --system "$start" "${@:3}" validation/fused/"$gpu"/*.csv
  rm "$start"
}

round_fused() {
  sed -n 's/^\[fused/[nccl.fused/;/^\[nccl.fused/,$p' configs/nccl/defaults.toml
}

for name in "${names[@]}"; do
  echo "== $name"
  if [[ $name == fused ]]; then
    round_fused | fit_fused a100 a100x8-superbench
    round_fused | fit_fused h100 h100-cluster
    round_fused | fit_fused b200 b200-cluster
    # In a rack, TensorRT-LLM's kernels take the whole GPU.
    fit_fused gb200 gb200-nvl72 --set nccl.fused.sms=148 <"$configs/fused/b200.toml"
    continue
  fi
  if [[ $name == runs ]]; then
    for table in dgxc-nemo-h100 mosaic-mpt-fsdp; do fit_runs h100 h100-cluster $table; done
    for table in megatron-weak-a100 mosaic-mpt-fsdp selene-recompute; do fit_runs a100 sophia-a100 $table; done
    # Its seven runs on H100s are too few to count as much as a table.
    fit_part training/b200-megatron-bridge '^.+training(.|.gpu.b200.|.fit.*)$' validation/runs/megatron-bridge.csv
    # Five runs of one job tell only of the experts.
    fit_runs h100 h100-cluster qwen3-moe-h100
    sed -i '/^\[training\]/,/^$/{/^\[\|^expert_\|^relay_\|^routing\|^paired_\|^$/!d}' "$configs/training/h100-qwen3-moe-h100.toml"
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
