#!/usr/bin/env bash
# Makes the bundled systems of collectives from their nominal descriptions and their data. With names, only those.
set -euo pipefail
cd "$(dirname "$0")/.."
collsim=${COLLSIM:-cargo run --release --quiet --}

names=("$@")
if [[ ${#names[@]} == 0 ]]; then
  mapfile -t names < <(for table in validation/*/*.csv; do basename "$(dirname "$table")"; done | uniq)
fi
for name in "${names[@]}"; do
  echo "== $name"
  $collsim calibrate --system "configs/nominal/$name.toml" validation/"$name"/*.csv --out "configs/systems/$name.toml"
done
