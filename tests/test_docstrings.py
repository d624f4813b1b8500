"""Each public name has a docstring with an example, and the examples run."""

import doctest
import inspect

import pytest

import demur
from tests.support.citing import librarian
from tests.support.quiz import scripted

PUBLIC = {name: getattr(demur, name) for name in demur.__all__ if name != "__version__"}
METHODS = {
    f"Demur.{name}": getattr(demur.Demur, name) for name in vars(demur.Demur) if name[0] != "_"
}


def my_model(prompt):
    if "Refunds" in prompt or "Sentences of the reply" in prompt:
        return librarian(prompt)
    return scripted(answer="B" if "B) Mars" in prompt else "Answer: Mars")(prompt, None)


@pytest.mark.parametrize("name", PUBLIC | METHODS)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"Which planet is red? ({n}),Mars\n" for n in range(30))
    (tmp_path / "labelled.csv").write_text(f"question,gold\n{rows}")
    text = inspect.cleandoc((PUBLIC | METHODS)[name].__doc__)
    test = doctest.DocTestParser().get_doctest(text, PUBLIC | {"my_model": my_model}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert (failed, attempted > 0) == (0, True)
