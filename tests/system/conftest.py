import functools
import signal

import pytest

from harness import Lab
from harness.consumer import build_example, start_example
from harness.releases import RELEASES, build_release

pytest.register_assert_rewrite("plugins.cases", "resolver.pitfalls")

# Unwind on SIGTERM as on Ctrl-C, so that the fixtures end their processes.
signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.fixture
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture(scope="module")
def module_lab():
    """One lab for a whole file, for what is slow to set up."""
    with Lab() as lab:
        yield lab


@pytest.fixture(scope="session")
def examples():
    """Provides a function that builds one of the library's examples as a user would, and returns its path."""
    with Lab() as lab:
        yield functools.cache(lambda name: build_example(lab, name))


@pytest.fixture(scope="session", params=["larder-resolver", "workers.c"])
def start_either(request, examples):
    """Provides a function that starts larder-resolver, and then one that starts the library's example in its place."""
    def start_resolver(lab, upstream, workers=1, stale=0, tag="", ecs=False):
        return lab.resolver(upstream, "--serve-stale", stale, "--tag", tag, *["--ecs"] * ecs, workers=workers)
    if request.param == "larder-resolver":
        return start_resolver
    return functools.partial(start_example, examples("workers"))


@pytest.fixture(scope="session", params=RELEASES)
def release(request):
    """Provides each released version in turn, built from history."""
    return build_release(request.param)


@pytest.fixture
def old(lab, release):
    """Provides the lab with the release's programs in place of today's."""
    return lab.using(release.prefix)


@pytest.fixture(params=["old, new", "new, old"])
def both_ways(request, lab, old):
    """Provides the release and today's build, in one order and then in the other."""
    return (old, lab) if request.param == "old, new" else (lab, old)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.failed:
        for lab in Lab.open_labs:
            report.sections += [(f"log of {process.name}, {process.status()}", process.whole_log()[-6000:])
                                for process in lab.processes]
