larder_folder(larder_admin
  SOURCES admin.cpp
  USES larder_arena)
