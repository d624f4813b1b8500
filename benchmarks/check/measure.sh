#!/usr/bin/env bash
# The runs behind docs/measurements/check.md: measure.sh DATA_FOLDER WORK_FOLDER [embedded|replayed]
# The embedded verifier takes about fifteen minutes on two cores. Run it again to resume.
# The replayed one first records its prompts in WORK_FOLDER/prompts: see replay.py.
set -euo pipefail
here=$(dirname "$0") data=$1 work=$2

mkdir -p "$work"
python "$here/inject.py" "$data/support-chat/test.jsonl" > "$work/injected.jsonl"
for verifier in ${3:-embedded replayed}; do
  for set in support-chat injected ragtruth mtrag records recent; do
    case $set in
      support-chat) file=$data/$set/test.jsonl ;;
      injected) file=$work/$set.jsonl ;;
      *) file=$data/supported-answers/$set-test.jsonl ;;
    esac
    check=(demur check "$file" -o "$work/$verifier-$set.jsonl")
    if [ "$verifier" = embedded ]; then
      "${check[@]}" --verifier embedded
    else
      python "$here/replay.py" "$work" "${check[@]}" --verifier openai:strong --no-cache
    fi
  done
done
python "$here/export.py" "$data" "$work"
python "$here/analyse.py"
