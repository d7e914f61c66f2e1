larder_folder(larder_purge
  SOURCES name_set.cpp purge.cpp search.cpp
  USES larder_cache larder_scan larder_unbound_format)
