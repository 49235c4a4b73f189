"""Guesses whether a question needs research. Where it cannot tell, the orchestrator decides."""

import re

from research.answers.citations import check_citations
from research.answers.figures import has_figure
from research.answers.mail import questions_in
from research.answers.mail_phrases import PERSONAL
from research.run.events import RESEARCH_TOOL
from research.run.state import RunState
from research.sources.reference.query import read_query

_SMALL_TALK_BYTES = 400
_ASKS = re.compile("[?？]")
# As in S3, SQS, DynamoDB and "in Lambda".
_PRODUCT_NAME = re.compile("[A-Za-z][A-Z0-9]|[a-z] [A-Z][a-z]")


def plainly_needs_research(question: str) -> bool:
    """It asks about a product and not about "you", is a mail with questions, or names an AWS service."""
    about_a_product = _asks_about_a_product(question) and not PERSONAL.search(question)
    return bool(about_a_product or questions_in(question) or read_query(question).named)


def is_from_memory(reply: str, question: str, state: RunState) -> bool:
    """False for small talk, and for a reply that rests on the conversation's sources.

    A short reply to `is it regional` gets by, and a long greeting does not.
    """
    checked = check_citations(reply, state.sources)
    return not checked.cited and bool(
        not 0 < len(reply.strip().encode()) <= _SMALL_TALK_BYTES
        or checked.unverified
        or has_figure(reply)
        or RESEARCH_TOOL in reply
        or questions_in(question)
        or _asks_about_a_product(question)
    )


def _asks_about_a_product(question: str) -> bool:
    return bool(_ASKS.search(question) and _PRODUCT_NAME.search(question))
