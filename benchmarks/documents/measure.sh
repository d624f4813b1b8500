#!/usr/bin/env bash
# The runs behind the figures in docs/measurements/documents.md: measure.sh DATA_FOLDER WORK_FOLDER
# About 30 minutes on two cores. Run it again to resume.
set -euo pipefail
here=$(dirname "$0") data=$1 work=$2

demur eval "$data/help-desk-test.jsonl" --docs "$data/help-desk-test" -o "$work/help-desk-test"
head -n 150 "$data/squad-test.jsonl" > "$work/squad.jsonl"
demur eval "$work/squad.jsonl" --docs "$data/squad-test" -o "$work/squad-test"
python "$here/export.py" "$work"
python "$here/analyse.py"
