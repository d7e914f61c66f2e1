import signal

import pytest

from harness import Lab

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


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.failed:
        for lab in Lab.open_labs:
            report.sections += [(f"log of {process.name}, {process.fate()}", process.log_tail())
                                for process in lab.processes]
