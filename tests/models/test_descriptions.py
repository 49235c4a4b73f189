"""The probe's descriptions of models and errors, which prices and remedies read in another process."""

import json

from botocore.exceptions import ClientError
from strands.models import BedrockModel
from strands.types.exceptions import EventLoopException

from research.models.failures import explain
from research.probe.exceptions import describe_error
from research.probe.models import describe_model


def test_a_failure_is_explained_from_json_alone():
    response = {"Error": {"Code": "AccessDeniedException", "Message": "No"}}
    error = ExceptionGroup("tasks", [EventLoopException(ClientError(response, "ConverseStream"))])
    model = BedrockModel(model_id="m", region_name="eu-west-1")
    chain, described = json.loads(json.dumps([describe_error(error), describe_model(model)]))
    assert [link["type"] for link in chain] == ["ClientError"]
    assert explain(chain, "editor", described).startswith(
        "editor failed on m in eu-west-1: access was denied. Allow bedrock:"
    )


def test_a_model_that_raises_when_it_is_read_is_still_described():
    class Touchy:
        def __getattr__(self, name):
            raise RuntimeError(name)

    described = describe_model(Touchy())
    assert (described["id"], described["endpoint"], described["region"]) == ("Touchy", None, None)


def test_errors_that_cause_each_other_or_cannot_be_printed_are_described_once():
    class UnprintableError(Exception):
        def __str__(self):
            raise RuntimeError

    first, second = ValueError("first"), UnprintableError()
    first.__cause__, second.__cause__ = second, first
    chain = describe_error(first)
    assert [(link["type"], link["text"]) for link in chain] == [
        ("ValueError", "first"),
        ("UnprintableError", ""),
    ]
