import pytest

from tests.helpers.kernels.snippets import facts_of, kernel, named


@pytest.fixture
def range_of(workers):
    def look_up(name, body, **context):
        facts = facts_of(workers, kernel(body, **context))
        return facts.ranges.of(named(facts.function, name))

    return look_up
