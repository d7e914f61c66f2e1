larder_folder(larder_purge SOURCES name_set.cpp purge.cpp search.cpp segment_scan.cpp USES larder_dns)
larder_optimize_under_sanitizers(larder_purge)
