# cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(SkipstoneExamples C CXX)
set(CMAKE_CXX_STANDARD 20)
find_package(Skipstone REQUIRED)

add_executable(blocklist blocklist.c)
target_link_libraries(blocklist Skipstone::static)
add_executable(dedup dedup.cc)
target_link_libraries(dedup Skipstone::shared)
