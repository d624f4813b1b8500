"""The prompt templates: ours, or those in the user's folder that take their place."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from string import Formatter

from demur.core.question import Question
from demur.errors import InputError, setting

_SUFFIX = ".v1.txt"
_MAX_TEMPLATE_BYTES = 1_000_000
# Beyond those that our own template uses, a replacement may use the fields of its stage.
_STAGE_FIELDS = {"accepted_facts": {"response_mode"}, "candidate": {"answer"}}
_QUESTION_FIELDS = {"question", "options", "question_block", "context"}
_WRAPPERS = {"question", "question_open", "passages", "system", "turns"}


@cache
def own_templates() -> Mapping[str, str]:
    files = sorted(Path(__file__).parent.glob(f"*{_SUFFIX}"))
    return {file.name.removesuffix(_SUFFIX): file.read_text(encoding="utf-8") for file in files}


def with_own(templates: Mapping[str, str]) -> dict[str, str]:
    """A gate that an earlier release stored lacks the templates that were added since."""
    return {**own_templates(), **templates}


def load_templates(folder: Path | None) -> dict[str, str]:
    templates = dict(own_templates())
    if folder is None:
        return templates
    replaced = {name: file for name in templates if (file := folder / f"{name}{_SUFFIX}").is_file()}
    if not replaced:
        raise InputError(
            f"{folder} holds no template; give {setting('prompts')} a folder with one such as "
            f"cosq_needs{_SUFFIX}"
        )
    for name, file in replaced.items():
        if file.stat().st_size > _MAX_TEMPLATE_BYTES:
            raise InputError(f"{file} is larger than 1 MB; shorten it")
        try:
            templates[name] = file.read_text(encoding="utf-8-sig")
            check_template(name, templates[name])
        except UnicodeDecodeError as error:
            raise InputError(f"{file} is not UTF-8 text; save it as UTF-8") from error
        except ValueError as error:
            raise InputError(f"{file}: {error}") from error
    # A replaced claim template is also used with passages, unless its `_quoted` form was replaced.
    for name in replaced:
        if (twin := f"{name}_quoted") in templates and twin not in replaced:
            templates[twin] = f"{templates[name]}\n{templates['quote']}"
    return templates


def check_template(name: str, template: str) -> None:
    if name not in own_templates():
        return
    allowed = _fields(own_templates()[name])
    allowed |= {"question", "options"} if name in _WRAPPERS else _QUESTION_FIELDS
    for field, companions in _STAGE_FIELDS.items():
        allowed |= companions if field in allowed else set()
    if not template.strip():
        raise ValueError("the template is empty")
    if unknown := _fields(template) - allowed:
        raise ValueError(
            f"{{{min(unknown)}}} is not a field here; use {', '.join(sorted(allowed))}, "
            "and write a brace as {{ or }}"
        )


def _fields(template: str) -> set[str]:
    """With any format or unknown conversion, so that such a field is not one of those allowed."""
    return {
        field + ("" if how in (None, "s", "r", "a") else f"!{how}") + (f":{spec}" if spec else "")
        for _, field, spec, how in Formatter().parse(template)
        if field is not None
    }


def question_fields(templates: Mapping[str, str], question: Question) -> dict[str, str]:
    """The fields that every stage's template may use."""
    options = zip(question.labels, question.options, strict=True)
    fields = {
        "question": question.text,
        "options": "\n".join(f"{label}) {option}" for label, option in options),
    }
    context = {
        "system": question.system,
        "passages": "\n\n".join(passage.strip() for passage in question.passages),
        "turns": "\n".join(f"{role}: {text}" for role, text in question.history),
    }
    before = "".join(
        templates[name].format(**fields, **{name: text}) for name, text in context.items() if text
    )
    asked = templates["question" if question.options else "question_open"].format(**fields)
    return {**fields, "context": before, "question_block": before + asked}
