import pytest

from research.sources.reference.query import MAX_CONCEPTS, Concept, ConceptFinder, read_query
from research.sources.reference.service_models import service_folders
from research.sources.reference.vocabulary import vocabulary


def written(text):
    return [concept.written for concept in read_query(text).concepts]


@pytest.mark.parametrize("name", ["Step Functions", "step-function", "stepfunctions", "SFN", "ｓｆｎ"])
def test_a_name_is_known_however_it_is_spelled(name):
    assert read_query(f"limits of {name}").named == [("stepfunctions",)]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("retry in AWS batch", [("batch",)]),
        ("retry a Batch job", [("batch",)]),
        ("send a batch", []),
        ("Connect to it", []),
        ("my AWS account", []),
    ],
)
def test_an_everyday_word_names_a_service_only_when_marked(text, named):
    assert read_query(text).named == named


def test_filler_goes_and_phrases_stay_whole():
    assert written("Why can't I log a Cognito user out?") == ["log out", "Cognito", "user"]
    assert written("SQSの可視性タイムアウトの最大は？") == ["SQS", "可視性", "タイムアウト", "最大"]


def test_japanese_is_read_as_english_and_an_unknown_word_stays_whole():
    query = read_query("ブログのセキュリティグループを消したい")
    assert [concept.own[0] for concept in query.concepts] == ["ブログ", "security group", "delete"]
    assert query.named == [("ec2",)]


def test_ids_and_placeholders_are_not_searched_for():
    text = (
        "Bucket of [account] for [email], [phone], [key]: arn:aws:iam::123456789012:user/Bob "
        "i-0abc1234def567890 "
        "RequestId: 4442587FB7D0A2F9 0f8fad5b-d9cb-469f-a165-70867728950e https://example.com/a 10.0.0.1"
    )
    assert written(text) == ["Bucket"]


def test_what_leads_up_to_a_question_is_told_from_what_it_asks():
    concepts = read_query("Our queue is huge. Can I purge it?").concepts
    assert [concept.written for concept in concepts if concept.asked] == ["purge"]


def test_a_long_question_keeps_the_service_named_at_its_end():
    concepts = written(" ".join(f"word{number}" for number in range(50)) + " in DynamoDB")
    assert len(concepts) == MAX_CONCEPTS and concepts[-1] == "DynamoDB"


@pytest.mark.parametrize(
    ("text", "about_aws"),
    [
        ("SQS", 3),
        ("in Lambda", 3),
        ("a lambda", 1),
        ("on Neptune", 2),
        ("a VM cluster in Azure", 0),
        ("a cat", 0),
    ],
)
def test_how_surely_a_question_is_about_aws(text, about_aws):
    assert read_query(text).about_aws == about_aws


def test_a_passage_holds_other_forms_of_a_word_and_the_words_inside_names():
    forms = "deletion", "visibility timeout", "mysql", "queue", "visible queue", "delet the queue"
    finder = ConceptFinder([Concept(form, (form,)) for form in forms])
    assert finder.held_in("Deletes the VisibilityTimeout of MySQL queues.").keys() == {0, 1, 2, 3}


def test_an_acronym_matches_its_plural_either_way():
    for asked, text in [("TTLs", "A TTL."), ("TTL", "It has two TTLs.")]:
        assert ConceptFinder(read_query(asked).concepts).held_in(text) == {0: 1}


def test_every_service_in_the_vocabulary_is_one_that_botocore_ships():
    known = vocabulary()
    listed = {
        name
        for table in (known.names, known.products, known.hints)
        for names in table.values()
        for name in names
    }
    assert listed - {folder.name for folder in service_folders()} == set()
