// What it takes to open a column family's tables, and the user's options that bear on their filters.
#pragma once

#include <string>

#include "src/ffi/bridge.h"
#include "src/options/options.h"
#include "options/cf_options.h"
#include "rocksdb/file_system.h"

namespace skipstone {

struct TableSource : OwnedByRust {
  // For files outside any open database.
  explicit TableSource(std::shared_ptr<FileSystem> files) : fs(std::move(files)) {}

  TableSource(std::shared_ptr<FileSystem> files, const EnvOptions& how, const Comparator& order)
      : fs(std::move(files)), options(how), comparator(order.Name()), timestamp_size(order.timestamp_size()) {}

  TableSource(const ImmutableOptions& family, const EnvOptions& how, const TableFactory& factory,
              SharedExtractor prefixes)
      : TableSource(family.fs, how, *family.user_comparator) {
    extractor = std::move(prefixes);
    filters_for_hits = family.optimize_filters_for_hits;
    if (const auto* table = factory.GetOptions<BlockBasedTableOptions>()) {
      block_cache = table->block_cache;
      cache_filters = table->cache_index_and_filter_blocks;
      has_policy = HasFilterPolicy(factory);
    }
  }

  std::shared_ptr<FileSystem> fs;
  FileOptions options;
  // The comparator's name. It is empty outside a database.
  std::string comparator;
  size_t timestamp_size = 0;
  SharedExtractor extractor;
  std::shared_ptr<Cache> block_cache;
  bool cache_filters = false, filters_for_hits = false, has_policy = false;
};

}  // namespace skipstone
