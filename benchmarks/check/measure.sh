#!/usr/bin/env bash
# Every run behind the figures in docs/measurements/check.md: measure.sh DATA_FOLDER WORK_FOLDER
# About twenty minutes on two cores. Run it again to resume.
set -euo pipefail
here=$(dirname "$0") data=$1 work=$2

for part in {lfqa,ragtruth}-{fit,test}; do
  demur eval "$data/$part.jsonl" --variant check -o "$work/$part"
done
python "$here/export.py" "$data" "$work"
python "$here/analyse.py"
