larder_folder(larder_purge
  SOURCES name_set.cpp purge.cpp search.cpp
  USES larder_dns larder_scan)
