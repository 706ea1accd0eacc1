// A blocklist in C. Only the open differs from a program on stock RocksDB.
//
//   cc blocklist.c $(pkg-config --cflags --libs skipstone) && ./a.out /tmp/blocklist
#include <skipstone.h>
#include <stdio.h>
#include <stdlib.h>

static void check(const char* error) {
  if (!error) return;
  fprintf(stderr, "%s\n", error);
  exit(1);
}

int main(int count, char** arguments) {
  check(count == 2 ? NULL : "usage: blocklist FOLDER");
  char* error = NULL;
  rocksdb_options_t* options = rocksdb_options_create();
  rocksdb_options_set_create_if_missing(options, 1);
  rocksdb_t* db = skipstone_open("auto:10", options, arguments[1], &error);
  check(error);

  char host[32];
  rocksdb_writeoptions_t* writing = rocksdb_writeoptions_create();
  for (int i = 0; i < 10000; i += 100) {
    rocksdb_put(db, writing, host, sprintf(host, "host%d.example", i), "", 0, &error);
    check(error);
  }
  rocksdb_compact_range(db, NULL, 0, NULL, 0);

  int blocked = 0;
  rocksdb_readoptions_t* reading = rocksdb_readoptions_create();
  for (int i = 0; i < 10000; ++i) {
    size_t len;
    char* value = rocksdb_get(db, reading, host, sprintf(host, "host%d.example", i), &len, &error);
    check(error);
    blocked += value != NULL;
    rocksdb_free(value);
  }
  char* rejected = rocksdb_property_value(db, "skipstone.gate-rejected");
  printf("blocked: %d\nanswered by the gate: %s\n", blocked, rejected);

  rocksdb_free(rejected);
  rocksdb_readoptions_destroy(reading);
  rocksdb_writeoptions_destroy(writing);
  rocksdb_close(db);
  rocksdb_options_destroy(options);
  return 0;
}
