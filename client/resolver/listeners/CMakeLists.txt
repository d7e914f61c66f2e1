larder_folder(larder_resolver_listeners
  SOURCES eviction_order.cpp listening_sockets.cpp tcp_handover.cpp tcp_listener.cpp udp_listener.cpp
  USES larder_resolver_worker)
