"""What the reference's index costs to build and to search: python -m benchmarks.reference

Exits 1 when a target is missed. With --fit, prints new weights for research/sources/reference/weights.py.
"""

import argparse
import asyncio
import json
import math
import os
import resource
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from operator import mul

from benchmarks.questions import TARGETS, load
from research.answers.extractive.kinds import kind_of
from research.config.limits import MEGABYTE
from research.sources.full_text import fts_phrase
from research.sources.reference.index_cache import BOTOCORE_VERSION, ensure_index, index_file, open_index
from research.sources.reference.query import read_query
from research.sources.reference.ranking import Ranking, confidence_features
from research.sources.reference.search import ReferenceIndex
from research.sources.reference.store import Store
from research.sources.reference.weights import CONFIDENCE, WEIGHTS, Features

BUILD_SECONDS = 20
BUILD_MEGABYTES = 200
SEARCH_MILLISECONDS = 100
# How much a question of each set counts. Those from posts are the most like what people ask.
TUNING_SETS = {"short-tuning": 0.5, "posts-tuning": 1.0}
# The weights that fitting is pulled towards, for features that too few tuning questions have.
PRIORS = {"operation_named": 1.5, "has_operation": 1.5, "identifies": -1, "lacks_figure": -1}
FITTING_STEPS = 200
PULL = 0.4
PASSAGES_QUOTED = 6


def measure() -> bool:
    asyncio.run(ensure_index(lambda _: None))
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = usage.ru_utime + usage.ru_stime
    memory = usage.ru_maxrss / (MEGABYTE if sys.platform == "darwin" else 1024)
    disk = index_file().stat().st_size / MEGABYTE
    searches = []
    with closing(ReferenceIndex(index_file())) as index:
        for question in (question for name in TARGETS for question in load(name)):
            started = time.process_time()
            index.search(question.question, 5)
            searches.append(1000 * (time.process_time() - started))
    print(f"botocore {BOTOCORE_VERSION}")
    print(f"Build: {seconds:.1f} CPU s, {memory:.0f} MB of memory, {disk:.0f} MB on disk")
    print(
        f"{len(searches)} searches, in CPU ms: median {statistics.median(searches):.0f}, "
        f"p95 {statistics.quantiles(searches, n=20)[-1]:.0f}, slowest {max(searches):.0f}"
    )
    ours, plain = held_out_facts_found()
    print(f"Held-out facts in the first hits: {ours} after reranking, {plain} by BM25 alone")
    within_size = max(memory, disk) <= BUILD_MEGABYTES
    return seconds <= BUILD_SECONDS and within_size and max(searches) < SEARCH_MILLISECONDS and ours > plain


def held_out_facts_found() -> tuple[int, int]:
    ours = plain = 0
    with closing(ReferenceIndex(index_file())) as index, closing(open_index(index_file())) as database:
        for question in load("short-held-out"):
            found = "\n".join(hit.context for hit in index.search(question.question, 5).hits)
            ours += question.held_by(found)
            # Both get the same room, since a longer result holds more facts.
            plain += question.held_by(by_bm25(database, question.question)[: max(len(found), 3000)])
    return ours, plain


def by_bm25(database: sqlite3.Connection, question: str) -> str:
    """FTS5's own ranking, given our reading of the question: its service, its words and their synonyms."""
    query = read_query(question)
    words = [form for c in query.concepts if c.kind != "service" for form in c.forms]
    services = json.dumps([name for names in query.named or query.hinted for name in names])
    rows = database.execute(
        "SELECT passages.name || ': ' || passages.text FROM words(?1) "
        "JOIN passages ON id = words.rowid JOIN services ON id BETWEEN first AND last "
        "WHERE ?2 = '[]' OR services.name IN (SELECT value FROM json_each(?2)) ORDER BY rank LIMIT 50",
        (" OR ".join(map(fts_phrase, words)) or '""', services),
    )
    return "\n".join(text for (text,) in rows)


def fit() -> None:
    """The confidence rests on the ranking, so after taking new weights for that, fit once more."""
    asyncio.run(ensure_index(lambda _: None))
    passages, searches = [], []
    with closing(open_index(index_file())) as index:
        store = Store(index)
        for name, importance in TUNING_SETS.items():
            for question in load(name):
                query = read_query(question.question)
                ranked = [each for each in Ranking(store, query).candidates() if each.features]
                right = [question.held_by(each.passage.labelled) for each in ranked]
                if any(right):
                    passages.append((importance, [each.features for each in ranked], right))
                if ranked and not kind_of(question.question):
                    found = any(right[:PASSAGES_QUOTED])
                    searches.append(
                        (importance**2, [confidence_features(query, ranked), {}], [found, not found])
                    )
    for title, names, choices in (("WEIGHTS", WEIGHTS, passages), ("CONFIDENCE", CONFIDENCE, searches)):
        print(title)
        for feature, weight in softmax_regression(list(names), choices).items():
            print(f'    "{feature}": {weight:.2f},')


def softmax_regression(
    names: list[str], choices: Sequence[tuple[float, list[Features], list[bool]]]
) -> Features:
    """The weights that make the right options of each choice the likeliest, found by the Adam optimiser."""
    examples = []
    for importance, options, right in choices:
        rows = [[float(option.get(name, 0)) for name in names] for option in options]
        examples.append((importance, rows, list(zip(*rows, strict=True)), right))
    weights, mean, square = ([0.0] * len(names) for _ in range(3))
    for _ in range(FITTING_STEPS):
        # Starts from the pull towards the prior, which keeps rare features modest.
        gradient = [
            PULL * (weight - PRIORS.get(name, 0)) for name, weight in zip(names, weights, strict=True)
        ]
        for importance, rows, columns, right in examples:
            odds = [math.exp(sum(map(mul, weights, row))) for row in rows]
            total, total_right = sum(odds), sum(map(mul, odds, right))
            errors = [
                odd * (1 / total - is_right / total_right) for odd, is_right in zip(odds, right, strict=True)
            ]
            for place, column in enumerate(columns):
                gradient[place] += importance * sum(map(mul, errors, column))
        for place, slope in enumerate(gradient):
            mean[place] = 0.9 * mean[place] + 0.1 * slope
            square[place] = 0.99 * square[place] + 0.01 * slope**2
            weights[place] -= 0.08 * mean[place] / (math.sqrt(square[place]) + 1e-8)
    return dict(zip(names, weights, strict=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--fit", action="store_true", help="fit the ranking's weights to the tuning questions"
    )
    if parser.parse_args().fit:
        fit()
        return 0
    with tempfile.TemporaryDirectory() as home:
        os.environ["RESEARCH_TUI_HOME"] = home
        return 0 if measure() else 1


if __name__ == "__main__":
    sys.exit(main())
