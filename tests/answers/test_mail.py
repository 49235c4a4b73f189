"""The questions of a pasted mail are found, and what is private in it is masked."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from research.answers.mail import heading, questions_in
from research.sources.masking import masked_values
from research.text.personal import keys_in, masked

MAIL = """\
From: Dana <dana@example.com>
Subject: RE: Our SQS queues

Hi Sam,

Hope you are well! Did you get to the game? Could you help with these?

1. How long can a message be
   kept? We need a month.
2. We have FIFO queues too. Can they be renamed? If so, how?

Please confirm whether messages are encrypted. Are you free for a quick call?

Kind regards,
Dana
Want to work with us?

On Monday, Sam wrote:
> Which region are you in?
"""
QUESTIONS = [
    "How long can a message be kept?",
    "Can they be renamed? If so, how?",
    "Please confirm whether messages are encrypted.",
]


def texts(mail):
    return [asked.text for asked in questions_in(mail)]


@pytest.mark.parametrize(
    "saved",
    [MAIL, f"\ufeff{MAIL}".replace("\n", "\r\n"), f"FYI, any idea?\n\n--- Forwarded message ---\n{MAIL}"],
)
def test_only_the_senders_questions_are_found(saved):
    assert texts(saved) == QUESTIONS


def test_a_question_keeps_what_leads_up_to_it():
    first, second, _ = questions_in(MAIL)

    assert first.context == "Our SQS queues"
    assert second.context == "We have FIFO queues too."
    assert heading(second, 2) == "## 2. Can they be renamed? If so, how?"


@pytest.mark.parametrize(
    ("mail", "questions"),
    [
        (
            "山田様\n\nお世話になっております。\n以下についてご教示ください。\n①SQSの保持期間の上限\n"
            "②Lambdaは何分まで\n動かせますか\n\nよろしくお願いいたします。\n佐藤",
            ["SQSの保持期間の上限", "Lambdaは何分まで動かせますか"],
        ),
        (
            "Hello,\n\nWe need the following:\na) the size of an item\nb) the TTL",
            ["the size of an item", "the TTL"],
        ),
        ("[09:14] Jo: morning!\n[09:15] Jo: does Athena cap a scan", ["does Athena cap a scan"]),
        ("Hi,\n\nWe also need the timeout limit.\n\nJo", ["We also need the timeout limit."]),
        ("- Is S3 regional?\n- Is IAM global?", ["Is S3 regional?", "Is IAM global?"]),
        ("How big can /tmp be? And how long can a function run?", []),
        ("Hi, how big can /tmp be?", []),
        ("Hello world times out on nodejs22.x?? How do I raise the limit?", []),
        ("I get this:\n\n```\nWhy?\n\nWhat?\n```\n\nWhat does it mean?", []),
    ],
)
def test_other_shapes_of_mail_and_what_is_none(mail, questions):
    assert texts(mail) == questions


@pytest.mark.parametrize(
    ("private", "kind"),
    [
        *[(each, "account") for each in ("482915037264", "4829-1503-7264", "４８２９１５０３７２６４")],
        *[(each, "key") for each in ("AKIAW5NISEMONO3T7QXZ", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYz8Qk2Lm4Np")],
        *[(each, "email") for each in ("dana.w+aws@mail.example.co.jp", "dana＠example.com")],
        *[
            (each, "phone")
            for each in ("+1 (415) 555-0134", "415.555.0134", "03-1234-5678", "０９０−１２３４−５６７８")
        ],
    ],
)
def test_what_is_private_is_masked_in_any_script(private, kind):
    assert masked(f"Use {private}. 値は{private}です") == f"Use [{kind}]. 値は[{kind}]です"


def test_what_only_looks_private_reaches_the_search():
    public = (
        "107374182400 bytes, 1,209,600 s on 2026-12-18 or 01.02.2026 at 10.120.0.0/16, version 15.00.4345.5, "
        "id 0f6e1a2b-3c4d-5e6f-7a8b-123456789012, DescribeReservedInstancesModificationsResult, "
        "the token expired, "
        "https://docs.aws.amazon.com/AWSSimpleQueueService/latest/SQSDeveloperGuide/quotas.html"
    )

    assert masked(public) == public


def test_arguments_are_masked_however_deep_and_keep_their_types():
    given = {"q": ["arn:aws:iam::482915037264:role/a"], "limit": 5, "id": 482915037264, "all": True}

    assert masked_values(given, lambda _: False) == {
        **given,
        "q": ["arn:aws:iam::[account]:role/a"],
        "id": "[account]",
    }
    assert masked("account482915037264, call 4155550134") == "account[account], call [phone]"
    assert keys_in("password: hunter2hunter2.") == ["hunter2hunter2"]


@given(
    st.lists(st.sampled_from([*MAIL.splitlines(), "", "・", "--", "か", "Q1:", "\r"]) | st.text(max_size=5))
)
def test_any_text_gives_questions_that_it_holds(lines):
    mail = "\n".join(lines)

    assert all(asked.text.strip() and set(asked.text) <= {" ", *mail} for asked in questions_in(mail))
