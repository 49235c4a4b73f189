import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Where Save and Export write."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def opened_links(monkeypatch):
    links = []
    monkeypatch.setattr("webbrowser.open", lambda url: links.append(url) or True)
    return links
