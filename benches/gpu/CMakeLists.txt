# Builds the peer as one program, from the llama.cpp that pack.sh puts beside this file.
cmake_minimum_required(VERSION 3.18)
project(peer CXX C)
set(CMAKE_CXX_STANDARD 17)
set(BUILD_SHARED_LIBS OFF)
add_subdirectory(llama.cpp EXCLUDE_FROM_ALL)
add_executable(peer_replay peer_replay.cpp)
target_include_directories(peer_replay PRIVATE llama.cpp/vendor)
target_link_libraries(peer_replay llama)
