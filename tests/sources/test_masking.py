"""What is masked in every search, beyond account ids, keys, mail addresses and phone numbers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from research.sources.masking import masked, masked_values


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("from 10.0.0.7.", "from [ip]."),
        ("203.0.113.9:5432 and 198.51.100.0/24", "[ip]:5432 and [ip]/24"),
        ("接続元は１０．０．０．７です", "接続元は[ip]です"),
        ("IPv6:2001:db8::7: refused", "IPv6:[ip]: refused"),
        ("[2600:1f18:0:1::a]:443", "[[ip]]:443"),
        ("ip-10-0-3-17.ec2.internal", "ip-[ip].ec2.internal"),
        ("ec2-54-1-2-3.compute-1.amazonaws.com", "ec2-[ip].compute-1.amazonaws.com"),
        ("a?X-Amz-Expires=60&X-Amz-Signature=9f3c0a&b=1", "a?X-Amz-Expires=60&X-Amz-Signature=[key]&b=1"),
        ("a?x-amz-credential=AB%2F20260101 fails", "a?x-amz-credential=[key] fails"),
        ("a?Expires=1&Signature=n~Zksi_&Key-Pair-Id=K2J", "a?Expires=1&Signature=[key]&Key-Pair-Id=[key]"),
        ("u=a%3FX-Amz-Signature%3D9f3c0aです", "u=a%3FX-Amz-Signature%3D[key]です"),
    ],
)
def test_an_address_or_a_signature_is_masked_once(text, left):
    assert masked(text) == left == masked(left)


@pytest.mark.parametrize(
    "text",
    [
        "0.0.0.0/0, ::/0, 10.0.0.0/16, 127.0.0.1, 169.254.169.254 and fd00:ec2::254",
        "AWS::EC2::Instance, arn:aws:s3:::bucket, 2026:12:29 and 12:30:45",
        "Oracle 19.0.0.0, SQL Server 15.00.4073.23 and the OID 1.3.6.1.4.1",
        "What is X-Amz-Signature? Is Policy=x a signature?",
    ],
)
def test_what_documentation_is_searched_for_stays(text):
    assert masked(text) == text


@given(
    st.ip_addresses(v=4, network="54.1.0.0/16") | st.ip_addresses(v=6, network="2600::/16"),
    st.text(" (,はa\n", max_size=3),
)
def test_a_host_is_masked_wherever_it_stands(address, after):
    if not str(address).endswith(".0.0"):
        assert masked(f"at {address} {after}") == f"at [ip] {after}"


def test_an_address_that_a_server_gave_goes_back_to_it():
    given = {"requests": [{"url": "https://a/b?X-Amz-Signature=1f"}], "q": "10.1.2.3", "limit": 4}
    assert masked_values(given, lambda text: text.startswith("https")) == {**given, "q": "[ip]"}
