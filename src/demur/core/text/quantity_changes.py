"""The quantities in a statement that its source does not give, in prose or in a table."""

from collections.abc import Iterator, Sequence, Set

from demur.core.text.memory import remembered
from demur.core.text.quantities import Quantity, quantities
from demur.core.text.segments import Segment
from demur.core.text.words import content

# The question is read again for each sentence.
_asked_content = remembered(content)


def changed_quantities(
    statement: str, source: Sequence[Segment], question: str, table: Sequence[Segment] = ()
) -> list[Quantity]:
    """Those that `source` does not give. `table` holds the other rows of any table in it."""
    said, asked = quantities(statement), quantities(question)
    subject = content(statement), _asked_content(question)
    given = [quantities(text) for one in source for text in _relevant_texts(one, table, *subject)]
    rivals = [quantity for one in source for quantity in quantities(one.statement).found]

    def is_excused(quantity: Quantity) -> bool:
        """The question's own numbers may be repeated, unless the source has others for them."""
        excusable = quantity.is_loose or asked.give(quantity, said)
        is_bare = not (quantity.unit or quantity.noun or quantity.date)
        if quantity.is_loose and is_bare and len(subject[0]) > 1:
            return True
        return excusable and not any(map(quantity.rivals, rivals))

    missing = (one for one in said.found if not any(text.give(one, said) for text in given))
    return [one for one in missing if not is_excused(one)]


def _relevant_texts(
    segment: Segment, table: Sequence[Segment], said: set[str], asked: Set[str]
) -> Iterator[str]:
    """A sentence whole. Of a row, the cells that the statement can be about."""
    if not segment.cells:
        yield segment.statement
        return
    label, columns = segment.cells[0][1], segment.cells[1:]
    yield label
    if is_about_row(segment, table, said, asked):
        numeric = [name for name, cell in columns if quantities(cell).found]
        named = _named(numeric, said, asked) or numeric
        yield from (f"{name}: {cell}" for name, cell in columns if name in named)


def is_about_row(row: Segment, table: Sequence[Segment], said: set[str], asked: Set[str]) -> bool:
    """False if the words of the statement, or else the question's, name only other rows."""
    label = row.cells[0][1]
    labels = [other.cells[0][1] for other in table if other.header is row.header]
    return label in (_named([label, *labels], said, asked) or [label])


def _named(names: list[str], said: set[str], asked: Set[str]) -> list[str]:
    """The rows or columns that are named by words of their own."""
    words = {name: content(name) for name in names}
    common = set.intersection(*words.values()) if len(words) > 1 else set()
    for text in (said, asked):
        whole = [name for name, own in words.items() if own - common and own - common <= text]
        if found := whole or [name for name, own in words.items() if (own - common) & text]:
            return found
    return []
