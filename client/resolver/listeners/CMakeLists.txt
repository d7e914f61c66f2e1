larder_folder(larder_resolver_listeners
  SOURCES eviction_order.cpp https_session.cpp inherited_sockets.cpp listening_sockets.cpp proxy_header.cpp
          tcp_connection.cpp tcp_handover.cpp tcp_listener.cpp udp_listener.cpp xdp_listener.cpp
  USES larder_resolver_worker larder_xdp)
