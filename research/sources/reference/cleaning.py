"""Takes out of a question what no documentation could hold, and finds the part of it that asks."""

import re
import unicodedata

_MOST_CHARACTERS = 2_000
_NOISE = re.compile(
    r"""
      \[(?:account|key|email|phone|ip)\]
    | \barn:[\w-]*:[^\s"',]* | \b[a-z][a-z0-9]{1,9}://[^\s"',]* | \b[\w.+-]{1,64}@[\w-]+\.[\w.]+
    | \b(?:extended\ )?(?:request|host)\ ?-?id\W{1,3}[\w/+=-]{8,}
    | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b | \b[a-z]{1,12}-[0-9a-f]{8,17}\b
    | \b\d{4}-?\d{4}-?\d{4}\b | \b(?=[a-z]*\d[a-z]*\d[a-z]*\d)[a-z\d]{16,}\b
    | \b\d{1,3}(?:\.\d{1,3}){3}\b | \b\d{4}-\d\d-\d\d(?:T[\d:.]+Z?)? | \b[a-z]{2}-[a-z]{4,9}-\d[a-z]?\b
    # What the SDKs wrap around every error.
    | \bbotocore\.\w+\.(?:ClientError)? | \ban\ error\ occurred\b | \bwhen\ calling\ the\b
    | (?<=\w)\ operation(?=:|\ \()
    | \(reached\ max\ retries:\ \d+\) | \b(?:status\ ?code:\ \d+|error\ code:|service:|proxy:\ null)
    | \btraceback\ \(most\ recent\ call\ last\) | \bresource\ handler\ returned\ message\b
    """,
    re.I | re.X | re.A,
)
_SENTENCE_END = re.compile(r"(?<=[.?!])[\"”']? +|(?<=[。?!])(?=[^\x00-\x7f])|(?<=。)|\n+")
_ASKS = re.compile(
    r"\?|^\W*(?:how|what|why|which|is there|can|please)\b"
    r"|\b(?:i|we)(?:['’]d| would| just)? (?:want|need|like)\b"
    r"|[すんうの]か|たい|ください|ほしい",
    re.I,
)


def cleaned(text: str) -> str:
    """Of a long text, its start and its end, which is where people ask."""
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[: _MOST_CHARACTERS // 2]}\n{text[-_MOST_CHARACTERS // 2 :]}"
    return _NOISE.sub(" ", unicodedata.normalize("NFKC", text))


def asking_part(text: str) -> str:
    """The sentences that ask for something, or all of them if none does."""
    return " ".join(filter(_ASKS.search, _SENTENCE_END.split(text))) or text
