import pytest

from containers.support import Image
from harness import Lab


@pytest.fixture(scope="session")
def image():
    with Lab() as lab:
        yield Image(lab)
