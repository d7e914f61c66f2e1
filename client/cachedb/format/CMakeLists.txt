larder_folder(larder_unbound_format
  SOURCES unbound_entry.cpp
  USES larder_dns)
