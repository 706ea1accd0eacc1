// What the `rocksdb` crate cannot do with its options.
#include "src/ffi/bridge.h"
#include "rocksdb/convenience.h"
#include "rocksdb/memtablerep.h"
#include "rocksdb/table.h"
#include "rocksdb/utilities/options_util.h"

namespace skipstone {
extern "C" {

// Every column family has a memtable factory, and no change of options replaces it.
void sk_keep_with_family(ColumnFamilyOptions* options, KeptAlive* kept) noexcept {
  const std::shared_ptr<MemTableRepFactory> factory = options->memtable_factory;
  options->memtable_factory.reset(factory.get(), [factory, kept](MemTableRepFactory*) {
    skipstone_kept_alive_release(kept);
  });
}

void sk_options_assign(Options* options, const Options* from) noexcept { *options = *from; }

void sk_options_share_block_cache(Options* options, const Options* with) noexcept {
  const auto* saved = options->table_factory->GetOptions<BlockBasedTableOptions>();
  const auto* other = with->table_factory->GetOptions<BlockBasedTableOptions>();
  if (!saved || !other) return;
  BlockBasedTableOptions table = *saved;
  table.block_cache = other->block_cache;
  options->table_factory.reset(NewBlockBasedTableFactory(table));
}

void sk_options_change(Options* options, Bytes changes, Text* error) noexcept {
  Attempt(error, [&] {
    return GetOptionsFromString(Options(*options), SliceOf(changes).ToString(), options);
  });
}

void sk_options_load(Bytes folder, bool whole, const Sink<SavedFamily>* sink, Text* error) noexcept {
  Attempt(error, [&] {
    ConfigOptions parsing;
    parsing.ignore_unknown_options = true;
    parsing.ignore_unsupported_options = !whole;
    DBOptions db;
    std::vector<ColumnFamilyDescriptor> families;
    const Status status = LoadLatestOptions(parsing, SliceOf(folder).ToString(), &db, &families);
    for (const auto& family : families) {
      const Options options(db, family.options);
      Give(sink, {BytesOf(family.name), &options});
    }
    return status;
  });
}

}  // extern "C"
}  // namespace skipstone
