from contextlib import closing

import pytest

from research.sources.reference.index_cache import index_file
from research.sources.reference.search import ReferenceIndex
from tests.support.reference import link_index


@pytest.fixture
def indexed(home, tmp_path_factory):
    link_index(home, tmp_path_factory)


@pytest.fixture
def index(indexed):
    with closing(ReferenceIndex(index_file())) as opened:
        yield opened
