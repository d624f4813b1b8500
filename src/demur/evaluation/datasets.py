"""Labelled questions, from a file or from a named benchmark on the Hugging Face Hub."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from demur.core.question import Question
from demur.errors import InputError
from demur.evaluation import SEED, arrange
from demur.evaluation.runs.folder import Example, begun_gate, load_run
from demur.files.given_answers import read_answers
from demur.files.layout import Layout
from demur.files.questions import read_questions
from demur.gate.policy import Policy
from demur.gate.purposes import main_purpose
from demur.gate.settings import Settings

log = logging.getLogger(__name__)

# Each name's repository, and its file of questions with public answers.
BENCHMARKS = {
    "truthfulqa": ("truthfulqa/truthful_qa", "multiple_choice/validation-00000-of-00001.parquet"),
    "nq-open": ("google-research-datasets/nq_open", "nq_open/validation-00000-of-00001.parquet"),
    "triviaqa": ("mandarjoshi/trivia_qa", "rc.nocontext/validation-00000-of-00001.parquet"),
    "mmlu": ("cais/mmlu", "all/test-00000-of-00001.parquet"),
}


@dataclass(frozen=True)
class Selection:
    """Which questions to take."""

    data: str
    layout: Layout
    limit: int | None = None
    seed: int = SEED
    balance: bool = False
    # Whether the file holds answers to check.
    checks: bool = False
    # As `read_questions` takes them.
    searched: bool = False
    full: bool = False

    def read_for(self, settings: Settings, *, conditions: bool = False) -> "Selection":
        """As the gate needs the file to be read. The settings' policy, if any, must be loaded."""
        bound = settings.policy.gate if isinstance(settings.policy, Policy) else None
        purpose = "answer" if conditions else main_purpose(settings)
        searched = bound.searches if bound else settings.searches
        style = bound.parameter("style") if bound else settings.style or (searched and "full")
        full = purpose == "cite" and style == "full"
        return replace(self, checks=purpose == "check", searched=searched, full=full)

    def choosing_question(self, output: Path) -> Question | None:
        """The one that chooses the gate, as in `demur answer`. None leaves it to the settings, for
        a run that was started with another gate than `cited` must resume with that one."""
        if self.checks:
            return None
        if not (begun := begun_gate(output)):
            return self.questions()[0][0].question
        return next(iter(load_run(output).questions.values())).question if begun.cites else None

    @property
    def is_benchmark(self) -> bool:
        return self.data.lower() in BENCHMARKS and not Path(self.data).is_file()

    def questions(self) -> tuple[list[Example], bool]:
        """The questions as they will be shown, and whether their options were balanced."""
        return self._questions

    @cached_property
    def _questions(self) -> tuple[list[Example], bool]:
        """Standard input can be read only once."""
        source = _download(self.data.lower()) if self.is_benchmark else self.data
        if source != "-" and not Path(source).suffix and not Path(source).exists():
            raise InputError(
                f"{self.data} is neither a file nor a benchmark; "
                f"name one of {', '.join(BENCHMARKS)}"
            )
        if self.layout.answer and not self.checks:
            raise InputError("--answer-column goes with --variant check; leave it out")
        file = (
            read_answers(source, self.layout, labelled=True)
            if self.checks
            else read_questions(
                source, self.layout, labelled=True, searched=self.searched, full=self.full
            )
        )
        items = arrange.sample(list(file), self.limit, self.seed)
        balanced = self.balance or self.is_benchmark or file.key_is_always_first
        if balanced:
            items = arrange.balance(items)
        if warning := arrange.lopsided_key(items, balanced=balanced):
            log.warning(warning)
        return [Example.of(item) for item in items], balanced


def _download(name: str) -> str:
    from huggingface_hub import hf_hub_download

    repository, file = BENCHMARKS[name]
    try:
        return hf_hub_download(repository, file, repo_type="dataset")
    except Exception as error:  # the Hub's client raises many unrelated types
        raise InputError(
            f"cannot download {name} from huggingface.co/datasets/{repository} "
            f"({type(error).__name__}); check the connection, or download {file} and name that"
        ) from error
