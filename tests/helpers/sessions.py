"""A search on the tests' shared workers, with all of its result and not only the public part."""

from regfuse.search.inputs import read_input
from regfuse.search.session import Session
from regfuse.search.toolchains.job import Job


def search(workers, source, options, backend=None, tuning=None):
    options = tuning.applied_to(options) if tuning else options
    given = read_input(workers, source, options.arch)
    return Session(Job(workers=workers, given=given, options=options, backend=backend)).optimize(tuning)
