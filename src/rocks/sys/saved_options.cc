// The options that a database last ran with, from its OPTIONS file.
#include "bridge.h"
#include "rocksdb/convenience.h"
#include "rocksdb/utilities/options_util.h"

namespace skipstone {

// Gives `sink` each column family's name. The Options that it returns are then filled in.
extern "C" bool sk_load_saved_options(Bytes folder, Options* (*sink)(void* list, Bytes name),
                                      void* list, rust::Text* error) noexcept {
  return Attempt(error, [&] {
    ConfigOptions parsing;
    parsing.ignore_unknown_options = true;
    DBOptions db;
    std::vector<ColumnFamilyDescriptor> families;
    const Status status = LoadLatestOptions(parsing, SliceOf(folder).ToString(), &db, &families);
    if (!status.ok()) return status;
    for (const auto& family : families) {
      *sink(list, BytesOf(family.name)) = Options(db, family.options);
    }
    return status;
  });
}

}  // namespace skipstone
