"""The embedded verifier's raw verdicts on a labelled file, from the reply cache if possible."""

from demur import background
from demur.core.text.sources import Sources
from demur.evaluation.runs.folder import Example
from demur.files.given_answers import read_answers
from demur.files.layout import Layout
from demur.gate.gate import Gate
from demur.gate.settings import Settings
from demur.steps.check.entailment import measure
from demur.steps.check.evidence import Index
from demur.steps.check.statements import statements_of
from demur.steps.context import Context


def examples(path):
    return [Example.of(item) for item in read_answers(path, Layout(), labelled=True)]


def measured_sentences(examples):
    """For each example, its statements, each with the features of its parts."""
    gate = Gate(Settings(variant="check"))
    for example in examples:
        question = example.question
        statements = statements_of(question, question.answer)
        parts = [part for statement in statements for part in statement.parts]
        index, context = (
            Index(Sources(question.passages)),
            Context(question, gate.spec, gate.models),
        )
        found = background.run(measure(parts, index, context))
        yield [(one, [found[part].features for part in one.parts]) for one in statements]
    background.run(gate.aclose())
