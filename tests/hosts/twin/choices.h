// The user's side of a configuration, drawn from a seed, within the limits where stock RocksDB
// neither fails nor leaves its answers to chance.
#pragma once

#include <rocksdb/cache.h>
#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/merge_operator.h>
#include <rocksdb/table.h>

#include "dice.h"
#include "user_code.h"

enum class Extractor { kNone, kBuiltIn, kBeforeColon, kUnchecked, kChangingLength };

// A mixed load has every kind of write. The others flush equal tables, to fill a cache or a FIFO.
enum class Load { kMixed, kStrictCache, kFifo };

class Choices {
 public:
  // Any eight seeds in a row cover every extractor and every load.
  Choices(uint64_t seed, Dice& dice) {
    using enum Extractor;
    constexpr Extractor kInTurn[] = {kBeforeColon, kBuiltIn, kUnchecked, kChangingLength,
                                     kNone,        kNone,    kNone,      kBuiltIn};
    extractor = kInTurn[seed % 8];
    load = seed % 8 == 5 ? Load::kStrictCache : seed % 8 == 6 ? Load::kFifo : Load::kMixed;
    // Stock itself loses rows if an extractor changes under its name while tables have filters.
    has_policy = extractor != kChangingLength && dice.OneIn(2);
    short_arguments = extractor != kUnchecked || !dice.OneIn(4);
    short_stored_keys = short_arguments && (extractor != kUnchecked || !has_policy);
    DrawDatabase(dice);
    DrawExtractor(dice);
    DrawTables(dice);
  }

  // Called before each open for writing but the first.
  void Reconsider(Dice& dice) {
    if (extractor == Extractor::kChangingLength) DrawExtractor(dice);
  }

  std::vector<rocksdb::ColumnFamilyDescriptor> Families() const {
    rocksdb::ColumnFamilyOptions stamped;
    stamped.comparator = rocksdb::BytewiseComparatorWithU64Ts();
    return {{rocksdb::kDefaultColumnFamilyName, options}, {"stamped", stamped}};
  }

  // Outside total order, stock gives the extractor seek targets, stored keys and tables' bounds.
  bool AllowsPrefixSeeks() const {
    return options.prefix_extractor && !(extractor == Extractor::kUnchecked && short_arguments);
  }

  Extractor extractor;
  Load load;
  bool has_policy;
  // Whether lookups, seeks and the ends of range deletions may have fewer than three bytes.
  bool short_arguments;
  bool short_stored_keys;
  rocksdb::Options options;
  std::string description;

 private:
  void DrawDatabase(Dice& dice) {
    options.create_if_missing = options.create_missing_column_families = true;
    options.compression = rocksdb::kNoCompression;
    options.max_open_files = dice.Among({-1, -1, 20});
    options.max_file_opening_threads = 1;
    options.avoid_flush_during_recovery = dice.OneIn(2);
    options.target_file_size_base = load == Load::kMixed ? dice.Among({4 << 10, 1 << 20}) : 1 << 20;
    options.listeners.push_back(std::make_shared<Listener>());
    rocksdb::MergeOperator::CreateFromString({}, "stringappend", &options.merge_operator);
    // With no policy, prefix seeks are compared past their prefix, which needs the same tables.
    const bool any_tables_will_do = has_policy || extractor == Extractor::kNone;
    options.disable_auto_compactions =
        !(load == Load::kMixed && any_tables_will_do && dice.OneIn(2));
    if (load == Load::kFifo) {
      options.compaction_style = rocksdb::kCompactionStyleFIFO;
      options.max_open_files = -1;
      options.disable_auto_compactions = false;
    }
    const int wrapper = dice.Below(3);
    if (wrapper == 1) env_ = std::make_unique<PassThroughEnv>();
    if (wrapper == 2) env_ = rocksdb::NewCompositeEnv(std::make_shared<PassThroughFiles>());
    if (env_) options.env = env_.get();
    description += std::string("env=") + options.env->Name();
  }

  void DrawExtractor(Dice& dice) {
    auto& chosen = options.prefix_extractor;
    if (extractor == Extractor::kBuiltIn) {
      const char* name = dice.Among({"fixed:3", "fixed:4", "capped:4", "capped:6"});
      rocksdb::SliceTransform::CreateFromString({}, name, &chosen);
    } else if (extractor == Extractor::kBeforeColon) {
      chosen = std::make_shared<BeforeColon>();
    } else if (extractor == Extractor::kUnchecked) {
      chosen = std::make_shared<Unchecked>();
    } else if (extractor == Extractor::kChangingLength) {
      chosen = std::make_shared<FirstBytes>(dice.Among({2, 3, 4, 6}));
    }
  }

  void DrawTables(Dice& dice) {
    rocksdb::BlockBasedTableOptions table;
    if (has_policy) {
      const char* name = dice.Among({"bloomfilter:4", "bloomfilter:10", "bloomfilter:16",
                                     "ribbonfilter:14", "ribbonfilter:10:-1"});
      rocksdb::FilterPolicy::CreateFromString({}, name, &table.filter_policy);
    }
    table.block_size = load == Load::kStrictCache ? 256 : dice.Among({256, 4096});
    table.whole_key_filtering = !AllowsPrefixSeeks() || !dice.OneIn(4);
    table.cache_index_and_filter_blocks = load == Load::kStrictCache || dice.OneIn(2);
    if (load != Load::kStrictCache && dice.OneIn(3)) {
      table.partition_filters = true;
      table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
      table.metadata_block_size = 128;
    }
    table.block_cache = DrawCache(dice);
    options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  }

  // A strict limit is for each shard. Any one shard has room for all that stock pins at once.
  std::shared_ptr<rocksdb::Cache> DrawCache(Dice& dice) {
    const bool strict = load == Load::kStrictCache || (load == Load::kMixed && dice.OneIn(3));
    int shard_bits = dice.Below(5);
    size_t shard_kib = strict ? dice.Among({130, 520}) : dice.Among({1, 16, 2048});
    if (load == Load::kStrictCache) {
      // One table's index takes most of a shard, so it does not fit beside a few pinned filters.
      shard_bits = 1 + shard_bits % 3;
      shard_kib = dice.Among({80, 88});
    }
    description += " strict=" + std::to_string(strict) + " shards=" +
                   std::to_string(1 << shard_bits) + "x" + std::to_string(shard_kib) + "KiB";
    return rocksdb::NewLRUCache(shard_kib << 10 << shard_bits, shard_bits, strict);
  }

  std::unique_ptr<rocksdb::Env> env_;
};
