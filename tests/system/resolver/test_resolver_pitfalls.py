"""larder-resolver avoids the mistakes that DNS caches make."""

import pytest

from resolver.pitfalls import *  # noqa: F401,F403


@pytest.fixture
def serve(lab):
    """Starts the server under test in front of an upstream."""
    lab.larderd()
    return lambda upstream: lab.resolver(upstream, workers=2)
