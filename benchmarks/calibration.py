"""How often a certified threshold breaks its promise, how much it answers, and how fast it is.

    python benchmarks/calibration.py coverage FOLDER [--trials N] [--mapie]
    python benchmarks/calibration.py labels FOLDER [--trials N]
    python benchmarks/calibration.py tries FOLDER [--trials N]
    python benchmarks/calibration.py speed

FOLDER holds one CSV of stated confidences for each model. `--mapie` needs `pip install mapie`.
"""

import argparse
import csv
import os
import tempfile
import time
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np

from demur import OutOfReach, calibrate
from demur.calibration.expected_cost import cheapest
from demur.calibration.shares import FIRST_SHARE, as_tested, with_next
from demur.calibration.tally import lower_tail, tally_sample
from demur.calibration.target import Target
from demur.calibration.walks import certify

LABELS = 500
CONFIDENCE = 0.9
TARGET_SHARES = (0.70, 0.85)
ROUND_CONFIDENCES = np.array([1, 0.99, 0.98, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5, 0])


def read_population(path):
    with path.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if all(row.values())]
    scores = np.array([float(row["verbal_numerical_confidence"]) for row in rows])
    return scores, np.array([row["extracted_answer"] == row["correct_answer"] for row in rows])


def demur_threshold(scores, correct, target, share=FIRST_SHARE):
    tested = Target(target, confidence=CONFIDENCE).with_share(share)
    certificate = certify(tally_sample(scores, correct), tested)
    return certificate.threshold if certificate else None


def lowest(tally, passing):
    return tally.thresholds[passing][-1] if passing.any() else None


def observed_threshold(scores, correct, target):
    tally = tally_sample(scores, correct)
    return lowest(tally, tally.wrong / tally.answered <= target)


def uncorrected_threshold(scores, correct, target):
    tally = tally_sample(scores, correct)
    return lowest(tally, lower_tail(tally.wrong, tally.answered, target) <= 1 - CONFIDENCE)


def mapie_threshold(scores, correct, target, starts=None, **settings):
    from mapie.risk_control import BinaryClassificationController
    from mapie.risk_control.fwer_control import FWERFixedSequenceTesting

    if starts:
        settings["fwer_method"] = FWERFixedSequenceTesting(n_starts=starts)
    controller = BinaryClassificationController(
        lambda values: np.column_stack([1 - values, values]),
        risk="precision",
        target_level=1 - target,
        confidence_level=CONFIDENCE,
        **settings,
    )
    labels = correct.astype(int)
    with warnings.catch_warnings(action="ignore"):  # it warns at every refusal
        if settings.get("fwer_method") == "split_fixed_sequence":
            learn = LABELS // 5
            controller.learn_fixed_sequence_order(
                scores[:learn], labels[:learn], beta_grid=np.logspace(-10, 0, 30), binary=True
            )
            scores, labels = scores[learn:], labels[learn:]
        controller.calibrate(scores, labels)
    valid = controller.valid_predict_params
    return float(np.min(valid)) if len(valid) else None


def mapie_methods():
    on_round = partial(mapie_threshold, list_predict_params=ROUND_CONFIDENCES)
    return {
        "MAPIE, default": mapie_threshold,
        "MAPIE, round grid, Holm": on_round,
        "MAPIE, round grid, split sequence": partial(on_round, fwer_method="split_fixed_sequence"),
        "MAPIE, round grid, two starts": partial(on_round, starts=2),
        **{
            f"MAPIE, round grid, one start at {top}": partial(
                mapie_threshold,
                starts=1,
                list_predict_params=ROUND_CONFIDENCES[np.less_equal(ROUND_CONFIDENCES, top)],
            )
            for top in (1, 0.98, 0.95, 0.9)
        },
    }


def true_outcome(scores, correct, target, threshold):
    """The population's coverage at a threshold, and whether the promise is broken there."""
    if threshold is None or threshold > scores.max():
        return 0.0, False
    answered = scores >= threshold
    return answered.mean(), np.mean(~correct[answered]) > target


def run_case(method, scores, correct, target, trials, seed, labels=LABELS):
    """Mean coverage and the share of broken promises. A seed fixes the draws for any method."""
    rng = np.random.default_rng(seed)
    outcome = cache(partial(true_outcome, scores, correct, target))
    draws = (rng.integers(scores.size, size=labels) for _ in range(trials))
    return np.mean([outcome(method(scores[rows], correct[rows], target)) for rows in draws], axis=0)


def read_cases(folder):
    cases = []
    for path in sorted(folder.glob("*.csv")):
        scores, correct = read_population(path)
        for share in TARGET_SHARES:
            cases.append((path.stem, scores, correct, round(share * np.mean(~correct), 2)))
    if not cases:
        raise SystemExit(f"{folder} holds no CSV files; give the stated-confidence folder")
    return cases


def measure_coverage(folder, trials, with_mapie):
    cases = read_cases(folder)
    methods = {
        "demur": demur_threshold,
        "Observed risk, no test (invalid)": observed_threshold,
        "Every threshold tested, uncorrected (invalid)": uncorrected_threshold,
        **(mapie_methods() if with_mapie else {}),
    }
    print("| Method | Mean coverage | Broken, mean | Broken, worst case |\n|---|---|---|---|")
    results = {}
    for name, method in methods.items():
        results[name] = [
            run_case(method, *case[1:], trials, seed) for seed, case in enumerate(cases)
        ]
        coverage, broken = np.transpose(results[name])
        summary = f"{coverage.mean():.3f} | {broken.mean():.1%} | {broken.max():.1%}"
        print(f"| {name} | {summary} |", flush=True)

    print("\n| Model | Target | Coverage | Broken | Coverage, knowing the truth |")
    print("|---|---|---|---|---|")
    possible = []
    for (model, *case), (coverage, broken) in zip(cases, results["demur"], strict=True):
        possible.append(true_outcome(*case, observed_threshold(*case))[0])
        print(f"| {model} | {case[-1]:.2f} | {coverage:.3f} | {broken:.1%} | {possible[-1]:.3f} |")
    print(f"\nMean coverage, knowing the truth: {np.mean(possible):.3f}")


def labelled_threshold(asked, scores, correct, target):
    """Appends to `asked` how many labels it asked for."""
    rows = []

    def label(row):
        rows.append(row)
        return correct[row]

    try:
        return calibrate(scores, label=label, max_risk=target, confidence=CONFIDENCE).threshold
    except OutOfReach:
        return None
    finally:
        asked.append(len(rows))


def measure_labels(folder, trials):
    print("| Model | Target | Labels | Coverage | Broken | Coverage, all labels | Broken |")
    print("|---|---|---|---|---|---|---|")
    rows = []
    for seed, (model, *case) in enumerate(read_cases(folder)):
        asked = []
        own = run_case(partial(labelled_threshold, asked), *case, trials, seed)
        rows.append([np.mean(asked), *own, *run_case(demur_threshold, *case, trials, seed)])
        print(f"| {model} | {case[-1]:.2f} | {_label_figures(*rows[-1])} |", flush=True)
    print(f"| Mean | | {_label_figures(*np.mean(rows, axis=0))} |")
    print(f"| Highest | | {_label_figures(*np.max(rows, axis=0))} |")


def _label_figures(labels, coverage, broken, coverage_of_all, broken_of_all):
    own = f"{labels:.0f} | {coverage:.3f} | {broken:.1%}"
    return f"{own} | {coverage_of_all:.3f} | {broken_of_all:.1%}"


def later_threshold(first_sample, first_target, scores, correct, target):
    """As the second try on these rows."""
    asked, first = Target(target), Target(first_target or target)
    tries = with_next([], first_sample, LABELS, first, is_too_small=False)
    tested = as_tested(asked, with_next(tries, "this", scores.size, asked, is_too_small=False))
    return demur_threshold(scores, correct, tested.limit, tested.level / (1 - CONFIDENCE))


def passes_alone(scores, correct, target):
    return demur_threshold(scores, correct, target, share=1) is not None


def passes_counted(scores, correct, target):
    try:
        return bool(calibrate(scores, correct, max_risk=target, confidence=CONFIDENCE))
    except OutOfReach:
        return False


def measure_tries(folder, trials):
    """Every threshold has a risk of 0.201, so any policy below that is a false promise."""
    users = {
        "One try, on 500 labels": [(500, 0.2)],
        "250 labels more each time, up to 2,000": [(size, 0.2) for size in range(250, 2001, 250)],
        "On 500 labels, each target from 15% to 20%": [(500, n / 100) for n in range(15, 21)],
        "Both: 18%, then 20%, on 250, 500, 1,000 and 2,000": [
            (size, target) for size in (250, 500, 1000, 2000) for target in (0.18, 0.2)
        ],
    }
    print("| Until one passes, the user tries | Broken, each try alone | Broken, demur |")
    print("|---|---|---|")
    for seed, (name, tries) in enumerate(users.items()):
        rng, broken = np.random.default_rng(seed), np.zeros(2)
        for _ in range(trials):
            scores, correct = rng.random(2000), rng.random(2000) > 0.201
            broken += [
                any(passes(scores[:size], correct[:size], target) for size, target in tries)
                for passes in (passes_alone, passes_counted)
            ]
        print(f"| {name} | {broken[0] / trials:.1%} | {broken[1] / trials:.1%} |", flush=True)

    cases = read_cases(folder)
    print("\n| Try | Labels | Mean coverage | Broken, mean |\n|---|---|---|---|")
    for name, labels, method in (
        ("With nothing kept for later tries", LABELS, partial(demur_threshold, share=1)),
        ("First", LABELS, demur_threshold),
        ("Second, for another target", LABELS, partial(later_threshold, "this", 0.001)),
        ("Second, on a larger sample", 2 * LABELS, partial(later_threshold, "smaller", None)),
        ("First", 2 * LABELS, demur_threshold),
    ):
        results = [
            run_case(method, *case[1:], trials, seed, labels) for seed, case in enumerate(cases)
        ]
        coverage, broken = np.mean(results, axis=0)
        print(f"| {name} | {labels:,} | {coverage:.3f} | {broken:.1%} |", flush=True)


def measure_speed():
    rng = np.random.default_rng(0)
    scores = rng.random(1_000_000)
    correct = rng.random(scores.size) < 0.5 + scores / 2
    for name, choose, target in (
        ("W/(C+W)", certify, Target(max_risk=0.1)),
        ("W/N", certify, Target(max_hr=0.1)),
        ("cost", cheapest, Target(wrong_cost=5, referral_cost=1)),
    ):
        began = time.perf_counter()
        choose(tally_sample(scores, correct), target)
        print(f"{name}: {time.perf_counter() - began:.2f} s for a million distinct scores")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    coverage, *others = map(commands.add_parser, ("coverage", "labels", "tries"))
    for command in (coverage, *others):
        command.add_argument("folder", type=Path)
        command.add_argument("--trials", type=int, default=1000)
    coverage.add_argument("--mapie", action="store_true")
    commands.add_parser("speed")
    arguments = parser.parse_args()
    if arguments.command == "speed":
        measure_speed()
    elif arguments.command == "labels":
        measure_labels(arguments.folder, arguments.trials)
    elif arguments.command == "tries":
        measure_tries(arguments.folder, arguments.trials)
    else:
        measure_coverage(arguments.folder, arguments.trials, arguments.mapie)


if __name__ == "__main__":
    # These tries are not to be kept among the user's own.
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DEMUR_CACHE"] = f"{scratch}/replies.sqlite"
        main()
