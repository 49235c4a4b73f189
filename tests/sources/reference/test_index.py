from contextlib import closing

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from research.run.text import terms
from research.sources.full_text import quoted
from research.sources.reference.index_cache import index_file, open_index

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
    return [hit.url.partition("/WebAPI/")[2] for hit in index.search(question, 5)]


@pytest.mark.parametrize(("question", "service", "operation"), EVERYDAY)
def test_everyday_names_and_wording_find_the_operation(index, question, service, operation):
    found = pages(index, question)
    assert any(page.startswith(f"{service}-2") and page.endswith(f"/{operation}") for page in found), found


def test_fts5_alone_misses_some_of_those_operations(indexed):
    """Why its matches are reranked: thirty of its passages miss what five of our pages hold."""
    sql = """
        SELECT services.name, passages.operations
        FROM (SELECT rowid AS hit FROM words(?) ORDER BY rank LIMIT 30)
        JOIN passages ON id = hit JOIN services ON hit BETWEEN first AND last
    """
    found = 0
    with closing(open_index(index_file())) as index:
        for question, service, operation in EVERYDAY:
            rows = index.execute(sql, [" OR ".join(map(quoted, terms(question)))])
            found += any(service.startswith(name) and operation in names.split() for name, names in rows)
    assert 0 < found < len(EVERYDAY)


def test_a_service_alone_gives_its_overview_which_can_be_read(index):
    (hit,) = index.search("What is Amazon SQS?", 5)
    assert "overview" in hit.title and "queue" in hit.context
    assert hit.context.split("\n\n")[0] in index.read(hit.url)


def test_a_page_holds_nested_fields_declared_limits_and_errors(index):
    page = index.read("https://docs.aws.amazon.com/goto/webapi/SQS-2012-11-05/sendmessagebatch#top")
    assert "\n\nDelaySeconds: The length of time" in page
    assert "## Errors" in page and "TooManyEntriesInBatchRequest: " in page
    assert "Maximum length: 65536." in index.read(
        "https://docs.aws.amazon.com/goto/WebAPI/secretsmanager-2017-10-17/CreateSecret"
    )


def test_words_that_the_reference_lacks_find_nothing(index):
    assert index.search("zzyzx qwfpgj", 5) == index.search("", 5) == []


@settings(max_examples=60)
@given(st.lists(st.text() | st.sampled_from(["SQS", "queue", '"', "NEAR(", "*", "OR", "text:", "-", "\0"])))
@example(["S3", "bucket " * 20_000])
@example(["\ud800", "queue", "½", "ͅ", "〆"])
def test_any_text_is_a_query_and_never_fts_syntax(index, words):
    urls = [hit.url for hit in index.search(" ".join(words), 3)]
    assert len(set(urls)) == len(urls) <= 3
