import gc

import pytest


@pytest.fixture(autouse=True)
def rare_collections():
    """A dashboard makes objects by the million, and collecting them as often as Python does by default took
    a quarter of these tests' time. The dashboard's own process raises the threshold too."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000, 10, 100)
    yield
    gc.set_threshold(*thresholds)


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
