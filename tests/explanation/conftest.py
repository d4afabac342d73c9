import pytest

from regfuse.explanation.explainer import explain_source
from regfuse.search.options import checked_options
from tests.helpers.lending import lent_workers  # noqa: F401


@pytest.fixture(scope="session")
def explain(workers):
    return lambda source, **options: explain_source(workers, source, checked_options(**options), None, None)
