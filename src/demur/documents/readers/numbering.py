"""The number of a list's item, as the document shows it."""

_NUMERALS = "m cm d cd c xc l xl x ix v iv i".split()  # noqa: SIM905
_VALUES = (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1)


def spelled(number: int, kind: str) -> str:
    """`kind` is one of Word's names, such as "lowerRoman". Any other gives digits."""
    if not (0 < number < 4000 and kind.endswith(("Letter", "Roman"))):
        return f"{number:02}" if kind == "decimalZero" else str(number)
    text = ""
    if kind.endswith("Letter"):
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    else:
        for numeral, value in zip(_NUMERALS, _VALUES, strict=True):
            times, number = divmod(number, value)
            text += numeral * times
    return text.upper() if kind.startswith("upper") else text
