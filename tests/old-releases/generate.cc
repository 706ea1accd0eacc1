// Writes one small database, with a column family for each case. Builds with RocksDB 5.11 to 8.5.
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>
#include <rocksdb/version.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#define SINCE(major, minor) (ROCKSDB_MAJOR * 100 + ROCKSDB_MINOR >= major * 100 + minor)

using namespace rocksdb;

namespace {

// Only the even rows below this have these columns, so key ranges alone rule nothing out.
constexpr int kRows = 80;
const char* const kColumns[] = {"/a", "/b", "/c"};

enum Trait {
  kBloom = 1,
  kBlockBased = 2,
  kPartitioned = 4,
  kPrefixes = 8,
  kNoWholeKeys = 16,
  kFormat3 = 32,
  kLongBounds = 64,
};

void Check(const Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.ToString().c_str());
  std::exit(1);
}

// Also the prefix of the row's keys.
std::string Row(int row) { return "user" + std::to_string(1000 + row); }

Options OptionsWith(int traits) {
  BlockBasedTableOptions table;
  if (traits & kBloom) table.filter_policy.reset(NewBloomFilterPolicy(10, traits & kBlockBased));
  if (traits & kPartitioned) {
    table.index_type = BlockBasedTableOptions::kTwoLevelIndexSearch;
    table.partition_filters = true;
    table.block_size = 128;
    table.metadata_block_size = 80;
  }
  if (traits & kFormat3) table.format_version = 3;
#if SINCE(6, 2)
  if (traits & kLongBounds) {
    table.index_shortening = BlockBasedTableOptions::IndexShorteningMode::kNoShortening;
  }
#endif
  table.whole_key_filtering = !(traits & kNoWholeKeys);
  Options options;
  options.create_if_missing = true;
  options.compression = kNoCompression;
  options.disable_auto_compactions = true;
  options.table_factory.reset(NewBlockBasedTableFactory(table));
  if (traits & kPrefixes) options.prefix_extractor.reset(NewFixedPrefixTransform(8));
#if SINCE(6, 15)
  options.db_host_id = "";
#endif
  return options;
}

class Family {
 public:
  Family(DB* db, const char* name, int traits) : db_(db), options_(OptionsWith(traits)) {
    Check(db->CreateColumnFamily(options_, name, &handle_));
  }
  ~Family() { delete handle_; }

  // These three take the rows from `first` up to `end`, by `step`.
  Family& Put(int first, int end, int step, const char* value = "1") {
    for (int row = first; row < end; row += step) {
      for (const char* column : kColumns) Check(db_->Put({}, handle_, Row(row) + column, value));
    }
    return *this;
  }
  Family& Delete(int first, int end, int step) {
    for (int row = first; row < end; row += step) Check(db_->Delete({}, handle_, Row(row) + "/b"));
    return *this;
  }
  Family& DeleteRanges(int first, int end, int step) {
    for (int row = first; row < end; row += step) {
      Check(db_->DeleteRange({}, handle_, Row(row), Row(row) + "/z"));
    }
    return *this;
  }

  Family& Flush() {
    Check(db_->Flush({}, handle_));
    return *this;
  }
  Family& Fill() { return Put(0, kRows, 2).Flush(); }
  // With no gap between prefixes, a partition's bound can be the next one's first prefix.
  Family& FillEveryRow() {
    for (int row = 1; row < kRows; row += 2) Check(db_->Put({}, handle_, Row(row) + "/d", "1"));
    return Fill();
  }

  // Over stored keys, so that releases which rewrite a table's global sequence number do.
  void Ingest(const std::string& path) {
    SstFileWriter writer(EnvOptions(), options_);
    Check(writer.Open(path));
    for (int row = 0; row < kRows; row += 2) {
      for (const char* column : kColumns) Check(writer.Put(Row(row) + column, "2"));
    }
    Check(writer.Finish());
    Check(db_->IngestExternalFile(handle_, {path}, IngestExternalFileOptions()));
    std::remove(path.c_str());
  }

 private:
  DB* const db_;
  const Options options_;
  ColumnFamilyHandle* handle_ = nullptr;
};

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) Check(Status::InvalidArgument("usage: generate DIRECTORY"));
  const std::string folder = arguments[1];
  DB* db;
  Check(DB::Open(OptionsWith(0), folder, &db));
  const int partitioned = kBloom | kPartitioned, prefixed = partitioned | kPrefixes;

  Family(db, "equal-ranges", 0).DeleteRanges(1, 24, 2).Put(0, 8, 2).Flush();
  Family(db, "more-ranges", 0).DeleteRanges(1, 40, 2).Put(0, 8, 2).Flush();
  Family(db, "more-ranges-bloom", kBloom).DeleteRanges(1, 40, 2).Put(0, 8, 2).Flush();
  Family(db, "only-ranges", 0).DeleteRanges(0, kRows, 10).Flush();
  Family(db, "only-ranges-bloom", kBloom).Fill().DeleteRanges(0, kRows, 10).Flush();
  Family(db, "only-ranges-partitioned", partitioned).DeleteRanges(0, kRows, 10).Flush();
  Family(db, "mixed-bloom", kBloom)
      .Fill()
      .DeleteRanges(0, kRows, 10)
      .Delete(2, kRows, 10)
      .Put(4, kRows, 10, "2")
      .Flush();
#if !SINCE(7, 0)
  Family(db, "block-based", kBloom | kBlockBased).Fill();
#endif
  Family(db, "prefixes", kBloom | kPrefixes).Fill();
  Family(db, "prefixes-alone", kBloom | kPrefixes | kNoWholeKeys).Fill();
  Family(db, "partitioned", partitioned).Fill();
  Family(db, "partitioned-prefixes", prefixed | kLongBounds).FillEveryRow();
  Family(db, "partitioned-prefixes-alone", prefixed | kLongBounds | kNoWholeKeys).FillEveryRow();
#if SINCE(5, 15) && !SINCE(6, 10)
  Family(db, "partitioned-prefixes-format-3", prefixed | kFormat3).FillEveryRow();
#endif
  Family(db, "ingested-bloom", kBloom).Put(0, 2, 2).Flush().Ingest(folder + "/ingest.tmp");
  // Everything is flushed, and 5.11 has aborted as it closed.
  std::_Exit(0);
}
