import sqlite3
from contextlib import closing

from hypothesis import given
from hypothesis import strategies as st

from research.sources.full_text import bm25
from research.text.words import terms

OTHERS = [("Buckets", "They hold objects.")] * 5


def test_other_forms_of_a_word_match_and_a_title_counts_for_more():
    titled, mentioned, *others = bm25([("Queues", "Some text"), ("Some text", "A queue"), *OTHERS], ["queue"])
    assert titled["queue"] > mentioned["queue"] > 0 and not any(others)


def test_japanese_matches_inside_a_sentence():
    found, *_ = bm25([("", "キューの可視性タイムアウトは30秒です"), *OTHERS], terms("可視性"))
    assert found.keys() == {"可視", "視性"}


@given(st.lists(st.sampled_from(['"', "*", "NOT", "OR", "NEAR(", "title:", "^", "・", " "])).map("".join))
def test_no_word_acts_as_an_operator(word):
    assert not any(bm25(OTHERS, [word, f"bucket {word} x"]))


# FTS5 alone. When one of these fails, our code for it can go.


def fts5_scores(query, *texts):
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE pages USING fts5(text)")
        index.executemany("INSERT INTO pages VALUES (?)", [[text] for text in texts])
        return index.execute("SELECT rowid, rank FROM pages(?)", [query]).fetchall()


def test_fts5_scores_a_row_the_same_when_it_lacks_the_rarest_word_of_the_query():
    texts = ["Lambda is in more regions", "S3", "EBS"]
    assert fts5_scores("kinesis OR regions", *texts) == fts5_scores("regions", *texts) != []


def test_fts5_does_not_split_japanese():
    assert fts5_scores("可視性", "キューの可視性タイムアウト") == []
