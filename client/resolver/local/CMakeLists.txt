larder_folder(larder_resolver_local
  SOURCES block_list.cpp hosts.cpp local_files.cpp local_reply.cpp
  USES larder_resolver_config)
