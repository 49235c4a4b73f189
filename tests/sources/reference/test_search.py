from contextlib import closing

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from research.sources.reference.glossary import entries
from research.sources.reference.index_cache import index_file, open_index
from research.sources.reference.query import read_query
from research.sources.reference.store import Matcher, Store

EVERYDAY = [
    ("force a failover on Aurora", "rds", "FailoverDBCluster"),
    ("put an instance of my ASG on standby", "autoscaling", "EnterStandby"),
    ("reset a cognito password", "cognito-idp", "AdminResetUserPassword"),
    ("history of a Parameter Store value", "ssm", "GetParameterHistory"),
    ("add a listener to an ALB", "elasticloadbalancingv2", "CreateListener"),
    ("upgrade my k8s cluster version", "eks", "UpdateClusterVersion"),
    ("back up a dynamo table", "dynamodb", "CreateBackup"),
    ("detect drift in CFN", "cloudformation", "DetectStackDrift"),
    ("how do I pause an app-runner service", "apprunner", "PauseService"),
    ("how do I get rid of a bucket", "s3", "DeleteBucket"),
    ("GetCallerIdentity", "sts", "GetCallerIdentity"),
    ("ＳＱＳのキューを削除する方法", "sqs", "DeleteQueue"),
]


def pages(index, question):
    return [hit.url.partition("/WebAPI/")[2] for hit in index.search(question, 5).hits]


@pytest.mark.parametrize(("question", "service", "operation"), EVERYDAY)
def test_everyday_names_and_wording_find_the_operation(index, question, service, operation):
    found = pages(index, question)
    assert any(page.startswith(f"{service}-2") and page.endswith(f"/{operation}") for page in found), found


def test_a_symptom_finds_the_setting_though_the_two_share_no_word(index):
    found = index.search("My SQS consumer handles each message twice. What did I do?", 4)
    assert any("VisibilityTimeout: " in hit.context for hit in found.hits)


@pytest.mark.parametrize(
    ("error", "operation", "exception"),
    [
        (
            "An error occurred (ResourceInUseException) when calling the DeleteTable operation: Attempt to "
            "change a resource which is still in use (Request ID: 7ULJ2M0AQ3E5VB6K1C8D9F4G2H)",
            "DeleteTable",
            "ResourceInUseException",
        ),
        (
            "An error occurred (InvalidDBInstanceState) when calling the RebootDBInstance operation",
            "RebootDBInstance",
            "InvalidDBInstanceStateFault",
        ),
        ("aws kinesis put-records: KMSThrottlingException", "PutRecords", "KMSThrottlingException"),
    ],
)
def test_a_pasted_error_finds_its_operation_and_exception(index, error, operation, exception):
    hits = index.search(error, 4).hits[:2]
    assert any(hit.url.endswith(f"/{operation}") and f"{exception}: " in hit.context for hit in hits)


@pytest.mark.parametrize("runtime", ["Python 3.12", "Python 9.1", "Node 20"])
def test_a_question_of_support_finds_the_list_of_valid_values(index, runtime):
    found = index.search(f"Does Lambda support {runtime}?", 4)
    assert found.hits[0].context.startswith("Runtime: Valid values: ") and found.confidence > 0.7


def test_a_search_is_less_sure_of_a_question_that_the_reference_does_not_answer(index):
    answered = index.search("How long can an SQS message be delayed?", 4)
    unanswered = index.search("Why is my SQS bill in euros since the merger?", 4)
    assert unanswered.confidence < 0.7 < answered.confidence


def test_every_name_in_the_glossary_is_in_the_reference(indexed):
    with closing(open_index(index_file())) as database:
        store, matcher = Store(database), Matcher(database, read_query(""), 1)
        assert not [
            entry
            for entry in entries()
            if not store.page(entry.service, entry.name)[0]
            and not matcher.named(entry.name, store.spans[entry.service], 1)
        ]


def test_a_service_alone_gives_its_overview_which_can_be_read(index):
    (hit,) = index.search("What is Amazon SQS?", 5).hits
    assert "overview" in hit.title and "queue" in hit.context
    assert hit.context.split("\n\n")[0] in index.read(hit.url)


@pytest.mark.parametrize(("question", "answers"), [("SQSとは", True), ("SQS isn't working, help", False)])
def test_an_overview_answers_only_what_a_service_is(index, question, answers):
    assert (index.search(question, 5).confidence > 0.7) == answers


def test_a_page_holds_nested_fields_declared_limits_and_errors(index):
    page = index.read("https://docs.aws.amazon.com/goto/webapi/SQS-2012-11-05/sendmessagebatch#top")
    assert "\n\nDelaySeconds: The length of time" in page
    assert "## Errors" in page and "TooManyEntriesInBatchRequest: " in page
    assert "Maximum length: 65536." in index.read(
        "https://docs.aws.amazon.com/goto/WebAPI/secretsmanager-2017-10-17/CreateSecret"
    )


def test_words_that_the_reference_lacks_find_nothing(index):
    assert index.search("zzyzx qwfpgj", 5).hits == index.search("", 5).hits == []


@settings(max_examples=60)
@given(st.lists(st.text() | st.sampled_from(["SQS", "queue", '"', "NEAR(", "*", "OR", "text:", "-", "\0"])))
@example(["S3", "bucket " * 20_000])
@example(["\ud800", "queue", "½", "ͅ", "〆"])
def test_any_text_is_a_query_and_never_fts_syntax(index, words):
    urls = [hit.url for hit in index.search(" ".join(words), 3).hits]
    assert len(set(urls)) == len(urls) <= 3


@pytest.mark.parametrize(
    ("question", "service"), [("Does Lambda support COBOL?", "Lambda"), ("What is the SLA for S3?", "S3")]
)
def test_a_named_service_is_not_answered_from_an_unrelated_one(index, question, service):
    assert all(service in hit.title for hit in index.search(question, 4).hits)


def test_a_passage_of_a_service_that_nothing_pointed_to_is_doubtful(index):
    found = index.search("How long can a presigned URL be valid?", 4)
    assert found.hits[0].title.startswith("S3") or found.confidence < 0.7


def test_a_pasted_error_leads_with_its_exception(index):
    error = (
        "(ConditionalCheckFailedException) when calling the PutItem operation: The conditional request failed"
    )
    assert index.search(error, 4).hits[0].context.startswith("ConditionalCheckFailedException: ")


def test_the_size_of_a_page_of_results_is_no_limit(index):
    assert "ListParts" not in index.search("How many parts can an S3 multipart upload have?", 4).hits[0].title
