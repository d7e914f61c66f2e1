larder_folder(larder_dns
  SOURCES answer_cache.cpp encoder.cpp entry.cpp key.cpp message.cpp name.cpp query.cpp relevance.cpp reply.cpp
          scope_list.cpp set_writer.cpp subnet.cpp unbound_entry.cpp
  USES larder_cache)
