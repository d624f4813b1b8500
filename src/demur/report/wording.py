"""Numbers as the page words them."""

from collections.abc import Callable

UNDEFINED = "undefined"
# Stands in a table for a cost whose price is not known.
UNKNOWN = "unknown"


def percent(share: float | None) -> str:
    return UNDEFINED if share is None else f"{share:.1%}"


def points(change: float) -> str:
    return f"{change * 100:+z.2f}".replace("-", "−")


def _fixed(digits: int) -> Callable[[float], str]:
    return lambda number: f"{number:z,.{digits}f}".replace("-", "−")


whole, tenths, hundredths, thousandths = map(_fixed, range(4))


def p_value(p: float) -> str:
    return "< 0.00001" if p < 0.00001 else f"{p:.{5 if p < 0.01 else 3}f}"


def dollars(amount: float) -> str:
    """With two significant digits at least: a question often costs far less than a cent."""
    size = abs(amount)
    decimals = next((n for n in range(2, 10) if size >= 10 ** (1 - n)), 2)
    return f"{'−' if amount < 0 else ''}${size:,.{decimals}f}" if amount else "$0"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
