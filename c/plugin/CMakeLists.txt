# RocksDB would look for a plugin's sources in this folder. The object is made in the build folder instead, and
# is added to RocksDB's libraries once those have been defined.
cmake_minimum_required(VERSION 3.19)
get_filename_component(plugin "${CMAKE_CURRENT_SOURCE_DIR}" REALPATH)
get_filename_component(root "${plugin}/../.." ABSOLUTE)
file(GLOB_RECURSE inputs CONFIGURE_DEPENDS "${root}/crates/*")
set(object "${CMAKE_CURRENT_BINARY_DIR}/skipstone.o")
set(cargo_target "$ENV{CARGO_TARGET_DIR}")
if(NOT cargo_target)
  set(cargo_target "${CMAKE_CURRENT_BINARY_DIR}/target")
endif()

add_custom_command(
  OUTPUT "${object}"
  COMMAND "${CMAKE_COMMAND}" -E env "SKIPSTONE_ROCKSDB_SOURCE=${PROJECT_SOURCE_DIR}"
          "CARGO_TARGET_DIR=${cargo_target}" "CXX=${CMAKE_CXX_COMPILER}" "CXXFLAGS=${CMAKE_CXX_FLAGS}"
          --unset=MAKEFLAGS "${root}/c/build" object "${object}"
  DEPENDS ${inputs} "${root}/Cargo.toml" "${root}/Cargo.lock" "${root}/c/build" "${plugin}/skipstone.h"
  VERBATIM)
add_custom_target(skipstone_object DEPENDS "${object}")

function(skipstone_add_to_rocksdb)
  set_source_files_properties("${SKIPSTONE_OBJECT}" PROPERTIES GENERATED TRUE EXTERNAL_OBJECT TRUE)
  foreach(library ${ROCKSDB_STATIC_LIB} ${ROCKSDB_SHARED_LIB})
    if(TARGET ${library})
      target_sources(${library} PRIVATE "${SKIPSTONE_OBJECT}")
      add_dependencies(${library} skipstone_object)
    endif()
  endforeach()
endfunction()
cmake_language(DEFER DIRECTORY "${PROJECT_SOURCE_DIR}" CALL skipstone_add_to_rocksdb)

set(SKIPSTONE_OBJECT "${object}" PARENT_SCOPE)
set(skipstone_HEADERS skipstone.h PARENT_SCOPE)
set(skipstone_LIBS ${CMAKE_DL_LIBS} PARENT_SCOPE)
