# Somebody else's project. The tests copy it out of the checkout, with the example resolver, and build it there.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C CXX)

if(LARDER_URL)
  include(FetchContent)
  FetchContent_Declare(larder GIT_REPOSITORY ${LARDER_URL} GIT_TAG main)
  FetchContent_MakeAvailable(larder)
else()
  find_package(larder 0.1 REQUIRED)
endif()

add_executable(resolver resolver.c)
target_link_libraries(resolver PRIVATE larder::larder)

add_executable(answer answer.cpp)
target_compile_features(answer PRIVATE cxx_std_20)
target_link_libraries(answer PRIVATE larder::static)
