#!/usr/bin/env bash
# Every run behind docs/measurements/signals.md: measure.sh DATA_FOLDER WORK_FOLDER [demur flags]
# About four hours on two cores. Run it again to resume. The test parts come after the blend is fixed.
set -euo pipefail
here=$(dirname "$0") data=$1 work=$2
shift 2
flags=("$@")
free=rating-tokens,claim-tokens,answer-tokens,source-tokens

measure() { # part, conditions, further signals
  demur eval "$work/$1.jsonl" -o "$work/$1" --conditions "$2" --signal stated \
    --compare "$free,$3" "${flags[@]}"
}

python "$here/split.py" "$data" "$work"
cat "$work"/{triviaqa,truthfulqa,science}-fit.jsonl > "$work/fit.jsonl"
measure fit direct,grounded direct-tokens
demur blend "$work/fit" --signals stated,rating-tokens,source-tokens,direct-tokens \
  -o "$here/../../src/demur/gate/blends/SmolLM2-1.7B-Instruct.json"

measure triviaqa-calibrate direct,grounded direct-tokens
measure triviaqa-test direct,stated-once,grounded,one-call direct-tokens,agreement,verify,verify-claims
measure truthfulqa-test direct,stated-once,grounded,one-call direct-tokens
measure triviaqa-untouched direct,grounded,one-call direct-tokens
python "$here/export.py" "$work"/{fit,triviaqa-calibrate,triviaqa-test,truthfulqa-test,triviaqa-untouched} > "$here/scores.csv"
