# RocksDB's Makefile turns this name into that of an object, which the rule below makes. RocksDB's CMake
# reads this file too, and with the colons sees nothing in it.
skipstone_SOURCES := skipstone.cc
skipstone_HEADERS := skipstone.h
skipstone_LDFLAGS := -ldl -lpthread

skipstone_root := $(realpath plugin/skipstone)/../..

%/skipstone/skipstone.o: $(shell find $(skipstone_root)/crates $(skipstone_root)/Cargo.lock -type f)
	mkdir -p $(@D)
	SKIPSTONE_ROCKSDB_SOURCE=. CXXFLAGS= CFLAGS= MAKEFLAGS= $(skipstone_root)/c/build object $@
