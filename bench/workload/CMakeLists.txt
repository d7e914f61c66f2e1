larder_folder(larder_workload
  SOURCES realistic.cpp realistic_names.cpp records.cpp trace.cpp workload.cpp
  USES larder_answers)
