larder_folder(larder_scan
  SOURCES segment_scan.cpp snapshot.cpp usage.cpp verify.cpp walk.cpp
  USES larder_arena)
