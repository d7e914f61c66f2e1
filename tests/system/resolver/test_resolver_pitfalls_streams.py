"""larder-resolver avoids the mistakes that DNS caches make over TCP, TLS and HTTPS too."""

import pytest

from resolver.pitfalls import *  # noqa: F401,F403
from resolver.transports import CONNECTIONS, GetConnection, start_everywhere

KINDS = {**CONNECTIONS, "https-get": GetConnection}

# The first is about UDP, and the second opens its own connections.
del test_each_client_gets_what_its_own_buffer_takes  # noqa: F821
del test_pipelined_queries_are_all_answered_wherever_the_stream_is_split  # noqa: F821


@pytest.fixture(params=KINDS)
def serve(lab, request):
    """Starts a resolver whose ask() and ask_raw() use one kind of connection."""
    lab.larderd()

    def start(upstream):
        resolver = start_everywhere(lab, upstream, workers=2)

        def ask(query, tcp=False):
            with KINDS[request.param](resolver) as connection:
                return resolver._once_stored(connection.ask(query))

        def ask_raw(wire):
            with KINDS[request.param](resolver) as connection:
                connection.send(wire)
                return resolver._once_stored(connection.receive())

        resolver.ask, resolver.ask_raw = ask, ask_raw
        return resolver
    return start
