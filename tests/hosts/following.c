/* usage: following FOLDER
 *
 * It links only RocksDB. It opens two databases, and for each line of standard input prints that property of
 * both.
 */
#include <rocksdb/c.h>
#include <stdio.h>
#include <string.h>

int main(int count, char** arguments) {
  if (count != 2) return 2;
  rocksdb_options_t* options = rocksdb_options_create();
  rocksdb_options_set_create_if_missing(options, 1);
  rocksdb_t* databases[2];
  char line[4096], *error = NULL;
  for (int i = 0; i < 2 && !error; ++i) {
    snprintf(line, sizeof line, "%s/%d", arguments[1], i);
    databases[i] = rocksdb_open(options, line, &error);
  }
  if (error) return fputs(error, stderr), 1;
  while (fgets(line, sizeof line, stdin)) {
    line[strcspn(line, "\n")] = 0;
    printf("%s %s\n", rocksdb_property_value(databases[0], line), rocksdb_property_value(databases[1], line));
    fflush(stdout);
  }
  for (int i = 0; i < 2; ++i) rocksdb_close(databases[i]);
}
