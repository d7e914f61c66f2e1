# What a user needs, and no test or benchmark.
add_custom_target(product)
foreach(target larderd larder larder-resolver larder-cachedb larder_shared larder_static)
  if(TARGET ${target})
    add_dependencies(product ${target})
  endif()
endforeach()
