larder_folder(larder_dns
  SOURCES encoder.cpp answer.cpp key.cpp message.cpp name.cpp query.cpp scrubber.cpp reply.cpp set_writer.cpp subnet.cpp
  USES larder_arena)
