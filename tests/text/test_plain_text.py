from research.text.plain_text import plain_text


def test_a_table_keeps_its_first_heading_and_any_mark_in_it():
    assert plain_text("| Size ⚠ [1] | Cost |\n|-|-|\n| 8 | 2 |") == "- Size ⚠ [1]: 8\n    Cost: 2"


def test_markdown_becomes_text_that_a_mail_shows_well():
    markdown = (
        "## Title\n\n**「期間」**は*可能* `a*b`, s3:Get\\* and 17*23*2, [page](https://a.io/b)\n\n"
        "3. one\n   - two\n\n```\nx  y\n```\n\n| | SQS |\n|-|-|\n| Size | 1<br>2 |\n\n> said"
    )

    assert plain_text(markdown).split("\n\n") == [
        "Title",
        "「期間」は可能 a*b, s3:Get* and 17*23*2, page (https://a.io/b)",
        "3. one\n   - two",
        "    x  y",
        "- Size\n    SQS: 1; 2",
        "> said",
    ]
