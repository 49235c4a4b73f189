import pytest

from research.text.urls import host_of, may_become_a_link, page_of, urls_in


@pytest.mark.parametrize(
    "around", ["See {}.", "詳細は{}を参照。", "**{}**", "_{}_", "({})", "{}[1]", '["{}","b"]', "|{}|"]
)
@pytest.mark.parametrize(
    "url",
    [
        "https://example.com/a_(b)?c=1#d",
        "HTTP://my_bucket.example.com:8080/a",
        "www.example.org",
        "repost.aws/questions",
    ],
)
def test_an_address_is_found_without_what_touches_it(around, url):
    text = around.format(url)
    (found,) = urls_in(text)
    assert found.text == text[found.start : found.end] == url


def test_an_address_is_found_after_a_long_run_of_characters():
    assert [url.text for url in urls_in("a," * 5000 + "https://example.com/a")] == ["https://example.com/a"]


@pytest.mark.parametrize("around", ["url={}", "~~{}~~", "see{}"])
def test_an_address_with_a_scheme_is_found_after_a_letter_or_a_symbol(around):
    url = "https://example.com/a"
    assert [found.text for found in urls_in(around.format(url))] == [url]


def test_names_are_not_addresses():
    assert not list(urls_in("lambda.amazonaws.com, setup.py/setup.cfg, s3://bucket/key, taro@example.com"))


def test_mail_addresses_are_found_on_request():
    assert [url.text for url in urls_in("宛先はtaro_y@example.co.jpです", mail=True)] == [
        "taro_y@example.co.jp"
    ]


def test_a_viewer_links_more_than_we_do():
    assert all(map(may_become_a_link, ["example.de", "taro@example.com", "//example.com"]))
    assert not any(map(may_become_a_link, ["s3:GetObject", "e.g.", "3.12"]))


def test_addresses_of_one_page_are_alike():
    assert page_of("HTTPS://Example.com/a%20b/#top") == page_of("http://example.com/a b")


@pytest.mark.parametrize(
    "url",
    ["https://docs.example.org@Example.com:8443/a", "https://example.com\\@example.org", "example.com?a=b"],
)
def test_the_host_is_the_one_that_a_browser_would_reach(url):
    assert host_of(url) == "example.com"
