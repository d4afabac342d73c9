from tests.explanation.conftest import explain  # noqa: F401
from tests.helpers.lending import lent_workers  # noqa: F401
