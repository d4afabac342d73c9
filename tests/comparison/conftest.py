from tests.helpers.lending import lent_workers  # noqa: F401
