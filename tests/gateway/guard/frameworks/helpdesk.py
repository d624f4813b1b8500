"""The help desk that each framework's apps serve. An app takes a base URL and a question."""

from pydantic import BaseModel

MODEL = "gpt-4o-mini"
INSTRUCTIONS = "You are the help desk of Acme. Be brief."
REFUNDS, PRICE = "How long do refunds take?", "What does the Team plan cost?"
# The pages that a search for each question finds. The first is its answer.
PAGES = {
    REFUNDS: ["Refunds take five days.", "Refunds do not cover postage, however long ago paid."],
    PRICE: ["The Team plan costs $40 a month.", "The Team plan has ten seats."],
}
ALL_PAGES = [page for pages in PAGES.values() for page in pages]


class Reply(BaseModel):
    answer: str


def search(query: str) -> str:
    """Search the help pages.

    Args:
        query: The customer's question.
    """
    return "\n\n".join(PAGES[query])
