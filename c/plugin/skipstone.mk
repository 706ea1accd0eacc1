# RocksDB's Makefile turns this name into that of an object, which the rule below makes. RocksDB's CMake
# reads this file too, and with the colons sees nothing in it.
skipstone_SOURCES := skipstone.cc
skipstone_HEADERS := skipstone.h
skipstone_LDFLAGS := -ldl -lpthread

# The Makefile in java/ includes this file too, by another path.
skipstone_root := $(realpath $(dir $(lastword $(MAKEFILE_LIST)))../..)
skipstone_inputs := $(addprefix $(skipstone_root)/,Cargo.toml Cargo.lock c/build c/plugin/skipstone.h) \
	$(shell find $(skipstone_root)/crates -type f)

%/skipstone/skipstone.o: $(skipstone_inputs)
	mkdir -p $(@D)
	SKIPSTONE_ROCKSDB_SOURCE=. CXX='$(CXX)' CXXFLAGS='$(filter-out -I%,$(CXXFLAGS))' MAKEFLAGS= $(skipstone_root)/c/build object $@
