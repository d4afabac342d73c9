import pytest

from tests.helpers.kernels.snippets import analyses_of, kernel, named


@pytest.fixture
def range_of(workers):
    def look_up(name, body, **context):
        analyses = analyses_of(workers, kernel(body, **context))
        return analyses.ranges.of(named(analyses.function, name))

    return look_up
