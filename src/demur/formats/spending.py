"""What a run or a progress folder has cost, as `spent.json` holds it."""

from pydantic import NonNegativeFloat

from demur.formats.document import Stored


class AccountV1(Stored):
    input_tokens: int = 0
    output_tokens: int = 0
    # What was billed, which is the whole of it only if `known`.
    cost: NonNegativeFloat = 0.0
    known: bool = True
    # The most that calls can have cost whose bill has not come.
    unbilled: NonNegativeFloat = 0.0


class SpendingV1(Stored):
    format_version: int = 1
    accounts: dict[str, AccountV1] = {}
