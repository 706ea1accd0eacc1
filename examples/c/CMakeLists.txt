# cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(SkipstoneExamples C CXX)
find_package(Skipstone 0.1 REQUIRED)

add_executable(blocklist blocklist.c)
target_link_libraries(blocklist Skipstone::static)
add_executable(dedup dedup.cc)
target_link_libraries(dedup Skipstone::shared)
