"""Labelled questions, from a file or from a named benchmark on the Hugging Face Hub."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from demur.errors import InputError
from demur.evaluation import arrange
from demur.evaluation.runs.folder import Example
from demur.files.given_answers import read_answers
from demur.files.layout import Layout
from demur.files.questions import ItemFile, read_questions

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
    seed: int = arrange.SEED
    balance: bool = False
    # Whether the file holds answers to check.
    checks: bool = False

    @property
    def is_benchmark(self) -> bool:
        return self.data.lower() in BENCHMARKS and not Path(self.data).is_file()

    def questions(self) -> tuple[list[Example], bool]:
        """The questions as they will be shown, and whether their options were balanced."""
        source = _download(self.data.lower()) if self.is_benchmark else self.data
        if source != "-" and not Path(source).suffix and not Path(source).exists():
            raise InputError(
                f"{self.data} is neither a file nor a benchmark; "
                f"name one of {', '.join(BENCHMARKS)}"
            )
        if self.layout.answer and not self.checks:
            raise InputError("--answer-column goes with --variant check; leave it out")
        read: Callable[..., ItemFile] = read_answers if self.checks else read_questions
        file = read(source, self.layout, labelled=True)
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
