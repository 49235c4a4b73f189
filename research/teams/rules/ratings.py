"""A local reviewer's judgement in words. A small model can choose among a few, but its scores are noise."""

from typing import Any, get_args

from research.run.events import REVIEW_TOOL, Rating

SCORES: dict[Rating, int] = {"fully": 100, "partly": 50, "not": 0}
"""What each word counts for against the threshold."""
CHOICES = '"fully", "partly" or "not"'
INSTRUCTION = f"""\
Give no score or other number. Call {REVIEW_TOOL} once, and say whether what you were shown answers the \
question {CHOICES}. The gaps are what was asked for and is missing.

Examples, for the text "A folder holds 50 files."
How many files fit in a folder?
{{"reason": "Asked: files in a folder. Given: files in a folder. The same thing.", "answered": "fully", \
"gaps": []}}
How many folders can I have?
{{"reason": "Asked: number of folders. Given: files in a folder. A different thing.", "answered": "not", \
"gaps": ["The number of folders"]}}
How many files fit, and how big can they be?
{{"reason": "Asked: files in a folder, and their size. Given: files in a folder. Size is missing.", \
"answered": "partly", "gaps": ["The size of a file"]}}"""
DESCRIPTION = "Give your verdict. This ends your turn."
SCHEMA = {
    "type": "object",
    "properties": {
        # Without a reason first, a small model takes any figure of the right kind for the answer.
        "reason": {"type": "string", "minLength": 20, "maxLength": 400},
        "answered": {"type": "string", "enum": list(get_args(Rating))},
        "gaps": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["reason", "answered", "gaps"],
}


def read_rating(arguments: Any) -> Rating | None:
    """A server that does not hold its model to the schema may let "Fully" or "not answered" through."""
    said = arguments.get("answered") if isinstance(arguments, dict) else None
    word = said.casefold().strip(" .").removesuffix(" answered") if isinstance(said, str) else ""
    return next((rating for rating in SCORES if rating == word), None)
