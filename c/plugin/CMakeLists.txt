# RocksDB takes a plugin's sources from its folder, so the object is made there, when CMake configures.
get_filename_component(folder "${CMAKE_CURRENT_SOURCE_DIR}" REALPATH)
execute_process(
  COMMAND "${CMAKE_COMMAND}" -E env "SKIPSTONE_ROCKSDB_SOURCE=${PROJECT_SOURCE_DIR}"
          "${folder}/../build" object "${folder}/skipstone.o"
  RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "Skipstone did not build")
endif()

set(skipstone_SOURCES skipstone.o PARENT_SCOPE)
set(skipstone_HEADERS skipstone.h PARENT_SCOPE)
set(skipstone_LIBS ${CMAKE_DL_LIBS} PARENT_SCOPE)
