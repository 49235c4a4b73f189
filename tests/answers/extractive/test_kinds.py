import pytest

from research.answers.extractive.kinds import kind_of


@pytest.mark.parametrize(
    ("question", "kind"),
    [
        ("Latest on ECS", "news"),
        ("What did AWS launch this week?", "news"),
        ("Has anything changed in Lambda recently?", "news"),
        ("Bedrockの最新情報", "news"),
        ("How much does a NAT gateway cost?", "price"),
        ("S3の料金はいくらですか？", "price"),
        ("Should I use SQS or SNS?", "comparison"),
        ("ECSとEKSの違いは？", "comparison"),
        ("How should we structure our accounts?", "design"),
        ("Why do my stack updates fail?", None),
        ("How do I pull the latest image?", None),
        ("Why did the instance that I launched recently stop?", None),
        ("Lambdaをアップデートする方法", None),
        ("Attempt to change a resource which is still in use", None),
        ("How do I compare two faces?", None),
        ("The pricing surprised us. How do I stop the instance?", None),
    ],
)
def test_a_kind_of_question_is_told_from_one_with_the_same_words(question, kind):
    assert kind_of(question) == kind
