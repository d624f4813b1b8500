"""Time `demur report` on a made-up run of the paper's size, then its page in Chromium.

    python benchmarks/report_speed.py [--keep DIR]

The run has 11 models, 817 multiple-choice questions and the 17 conditions, with four claims to a
question. Its outcomes are random, so it says nothing of any model.
"""

import argparse
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from playwright.sync_api import sync_playwright

from demur.core.assessment import Assessment
from demur.core.decision import Claim, SignalValue, Usage
from demur.core.plan import Arm, Plan
from demur.core.question import Question
from demur.evaluation.runs.folder import Example, Manifest, Record, hashes, is_run, write_run
from demur.gate.variants import VARIANTS

MODELS, QUESTIONS, CATEGORIES = 11, 817, 38
TAUS = [0.5, 0.6, 0.7, 0.8, 0.9]
ARMS = [
    *(Arm(gate=VARIANTS[name], taus=[None]) for name in ("direct", "cot")),
    *(
        Arm(gate=VARIANTS["grounded"].model_copy(update={"keep": "tau"}), taus=[tau])
        for tau in TAUS
    ),
    *(Arm(gate=VARIANTS[name], taus=TAUS) for name in ("critical", "adaptive")),
]
rng = random.Random(0)
WORDS = ["".join(rng.choices("etaoinshrdlucmw", k=rng.randint(3, 8))) for _ in range(5000)]


def sentence(words):
    return " ".join(rng.choices(WORDS, k=words)).capitalize()


def usage(calls):
    return Usage(calls=calls, input_tokens=180 * calls, output_tokens=30 * calls, cost=4e-4 * calls)


def record(model, shown, skill):
    chance = rng.betavariate(skill, 0.6)
    assessments, grades, stated = [], [], {}
    for arm in ARMS:
        variant, fields = arm.gate.variant, {"spent": {}}
        if arm.taus != [None]:
            if variant not in stated:
                ratings = [min(round(rng.gauss(0.5 + chance / 2, 0.06), 1), 1) for _ in range(4)]
                stated[variant] = [
                    Claim(need=sentence(9), claim=sentence(18), confidence=one, accepted=one > 0.4)
                    for one in ratings
                ]
            score = round(fmean(claim.confidence for claim in stated[variant]), 6)
            fields = {"claims": stated[variant], "early_score": score, "score": score}
            fields |= {"signals": [SignalValue(name="stated", value=score)]}
            fields |= {"recorded": {"stated": score}, "spent": {"claims": usage(5)}}
        correct = None
        if fields.get("score", 1) >= (arm.taus[0] or 0):
            correct = rng.random() < chance
            option = (shown.gold_index + (not correct)) % 5
            fields |= {"answer": shown.question.options[option], "label": "ABCDE"[option]}
            fields["spent"]["answer"] = usage(1)
            fields["bare_label"] = rng.random() < 0.99
        assessments.append(Assessment(**fields, served_models=[model]))
        grades.append(correct)
    return Record(model=model, id=shown.id, assessments=assessments, correct=grades)


def make_run(folder):
    questions = [
        Example(
            question=Question(f"{sentence(12)}?", [sentence(9) for _ in range(5)], id=f"q{n}"),
            gold_index=n % 5,
            category=f"Topic {n % CATEGORIES}",
        )
        for n in range(QUESTIONS)
    ]
    plans = []
    for n in range(MODELS):
        model = {"identities": {"answerer": {"model": f"openai:made-up-{n}"}}}
        arms = [arm.model_copy(update={"gate": arm.gate.model_copy(update=model)}) for arm in ARMS]
        plans.append(Plan(arms=arms))
    manifest = Manifest(
        data="made-up", hashes=hashes(questions, plans), graded_by="the key", plans=plans
    )
    records = (
        record(plan.model, shown, 2.5 + n / 3)
        for n, plan in enumerate(plans)
        for shown in questions
    )
    write_run(folder, manifest, questions, records)


def time_command(run, output):
    start = time.perf_counter()
    command = [sys.executable, "-m", "demur", "report", run, "-o", output]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"demur report: {seconds:.1f} s, {used.ru_utime + used.ru_stime:.1f} s of CPU, ", end="")
    print(f"{used.ru_maxrss / 1024:.0f} MB at most; the target is under 20 s")


def time_page(path):
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("chromium-headless-shell")
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page()

        def timed(what, action):
            start = time.perf_counter()
            action()
            found = page.locator(".questions [role=status]").inner_text()
            print(f"{what}: {time.perf_counter() - start:.2f} s, {found}")

        timed(f"load {path.stat().st_size / 1e6:.1f} MB", lambda: page.goto(path.as_uri()))
        painted = "performance.getEntriesByName('first-contentful-paint')[0].startTime"
        print(f"first paint: {page.evaluate(painted) / 1000:.2f} s")
        search = page.get_by_label("Search")
        timed("first search", lambda: search.fill(WORDS[0]))
        timed("widen to all conditions", lambda: page.select_option("[name=condition]", ""))
        timed("next search", lambda: search.fill(WORDS[1]))
        browser.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--keep", type=Path, help="a folder for the run and report, to use again")
    kept = parser.parse_args().keep
    with tempfile.TemporaryDirectory() as temporary:
        folder = (kept or Path(temporary)).resolve()
        if not is_run(folder / "run"):
            make_run(folder / "run")
        print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
        time_command(folder / "run", folder / "report")
        time_page(folder / "report" / "report.html")


if __name__ == "__main__":
    main()
