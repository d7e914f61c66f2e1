larder_folder(larder_workload SOURCES trace.cpp workload.cpp USES larder_answers)
