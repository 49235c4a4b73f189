"""Counts what the check of an answer's commands marks in text that we did not write.

python -m benchmarks.commands [--show] FOLDER...

Each .md or .rst file under a folder is taken as an answer. The folders measured are `examples` in the awscli
package, and `doc_source` in clones of AWS's guides. Then each real CLI command is given one fault at a time.
"""

import random
import re
import sys
import time
from collections import Counter
from pathlib import Path

from research.answers.commands import doubts

COMMAND = re.compile(r"^ *(aws [a-z0-9-]+ )([a-z]+)(-[a-z0-9-]+)([ \\\n]+)(--[a-z-]+)", re.M)
MUTATED = 1000


def mutations(match):
    start, verb, noun, space, option = match.groups()
    yield "another verb", f"{start}{'change' if verb == 'set' else 'set'}{noun}{space}{option} x"
    yield "a longer subcommand", f"{start}{verb}{noun}-limit{space}{option} x"
    yield "a longer option", f"{start}{verb}{noun}{space}{option}-limit x"
    yield "another service", f"aws {'sqs' if 'sqs' not in start else 'sns'} {verb}{noun}{space}{option} x"
    name = "".join(word.title() for word in f"{verb}{noun}-limit".split("-"))
    yield "an operation, called one", f"Call the `{name}` API."
    yield "an operation, not called one", f"Use `{name}` for that."


def main():
    commands = []
    for folder in (Path(name) for name in sys.argv[1:] if name != "--show"):
        pages = sorted(path for path in folder.rglob("*") if path.suffix in (".md", ".rst"))
        counts, seconds = Counter(), []
        for page in pages:
            text = page.read_text(encoding="utf-8")
            commands += COMMAND.finditer(text)
            began = time.process_time()
            alone = doubts(text, "")
            seconds.append(time.process_time() - began)
            counts.update(f"{doubt.kind} with nothing given" for doubt in alone)
            counts.update(
                f"{doubt.kind} with the page given" for doubt in (doubts(text, text) if alone else [])
            )
            for doubt in alone if "--show" in sys.argv else ():
                print(page.stem[:25], doubt.name, repr(text[max(0, doubt.start - 40) : doubt.end + 25][:130]))
        median = sorted(seconds)[len(pages) // 2] * 1000
        print(f"{folder}: {len(pages)} pages, a median of {median:.1f} ms of CPU, {dict(counts)}")
    found = Counter()
    sample = random.Random(0).sample(commands, min(MUTATED, len(commands)))
    for match in sorted(sample, key=lambda match: match[1]):
        for fault, text in mutations(match):
            found[fault] += bool(doubts(f"```\n{text}\n```" if text.startswith("aws") else text, ""))
    print(f"Marked, of {len(sample)} each: {dict(found)}")


if __name__ == "__main__":
    main()
