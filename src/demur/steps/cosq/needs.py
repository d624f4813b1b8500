"""The step `needs`: one call lists the pieces of information that the question needs."""

from demur.core import schema
from demur.core.assessment import Assessment, Need
from demur.core.shape import Fixed, Free, MayEnd, OneOf
from demur.core.spec import MAX_NEEDS
from demur.steps.context import Context
from demur.steps.prompt import Prompt
from demur.steps.replies.needs import read_needs, read_needs_with_roles

NEED = Free(32, may_cut=True)
NEED_FIELD = schema.text("One piece of information that the question needs.")
ROLE_FIELD = schema.one_of("critical", "supporting")


async def needs(assessment: Assessment, context: Context, *, critical_only: bool = False) -> None:
    limit = context.gate.max_needs
    prompt = needs_with_roles_prompt(limit) if critical_only else needs_prompt(limit)
    listed, reply = await context.ask(prompt, "claims", limit=limit_sentence(limit))
    kept = [need for need in listed if need.role != "supporting"]
    assessment.needs, assessment.replies["needs"] = kept[:limit], [reply]
    if not listed:
        assessment.veto("no_needs", "the model named nothing that the question needs")
    elif not kept:
        assessment.veto("no_critical_need", "the model marked no need as critical")
    elif len(kept) > limit:
        assessment.notes.append(f"only the first {limit} of {len(kept)} needs were kept")


def limit_sentence(limit: int) -> str:
    return f" Give at most {limit}." if limit < MAX_NEEDS else ""


def needs_prompt(limit: int) -> Prompt[list[Need]]:
    more = (slot for at in range(2, limit + 1) for slot in (MayEnd(), Fixed(f"\n{at}."), NEED))
    form = "1. <an item>\n2. <another item>"
    listed = schema.record(needs=schema.list_of(NEED_FIELD, limit))
    return Prompt("cosq_needs", read_needs, (Fixed("1."), NEED, *more), 1024, form, schema=listed)


def needs_with_roles_prompt(limit: int) -> Prompt[list[Need]]:
    item = (OneOf(("CRITICAL]", "SUPPORTING]")), NEED)
    shape = (Fixed("["), *item, *(MayEnd(), Fixed("\n["), *item) * (limit - 1))
    form = "[CRITICAL] <an item>\n[SUPPORTING] <another item>"
    need = schema.record(role=ROLE_FIELD, need=NEED_FIELD)
    listed = schema.record(needs=schema.list_of(need, limit))
    return Prompt("cosq_needs_roles", read_needs_with_roles, shape, 1024, form, schema=listed)
