// Filters inside their tables, whoever writes those.
#pragma once

#include <rocksdb/sst_file_writer.h>
#include <rocksdb/utilities/checkpoint.h>

#include "../../../crates/adapter/src/versions/since.h"
#include "faulty_files.h"

// For a closed database: its tables alone save the reads, and stock RocksDB verifies and reads them.
inline void CheckFiltersAreInTables(const std::string& path) {
  CHECK(!std::filesystem::exists(path + "/skipstone"));
  CHECK(ReadAll(OpenAt(path, Uncached()).get()).AreFew());
  const auto stock = OpenAt(path, Uncached(), nullptr);
  Ok(stock->VerifyChecksum());
  CHECK(ReadAll(stock.get()).AreStocks());
}

// Runs each compaction as a worker on another machine would.
struct CompactionWorker : CompactionService {
  const char* Name() const override { return "CompactionWorker"; }

  CompactionServiceScheduleResponse Schedule(const CompactionServiceJobInfo&,
                                             const std::string& input) override {
    return {input, CompactionServiceJobStatus::kSuccess};
  }

  CompactionServiceJobStatus Wait(const std::string& input, std::string* result) override {
    Options options = Uncached();
    Ok(skipstone::Install(kSetting, &options));
    CompactionServiceOptionsOverride ours;
    ours.table_factory = options.table_factory;
    // From RocksDB 11.12 the output's folder must be inside the database's.
    Ok(DB::OpenAndCompact(root + "/db", root + "/db/job" + std::to_string(++jobs), input, result, ours));
    return CompactionServiceJobStatus::kSuccess;
  }

  std::atomic<int> jobs = 0;
};

inline void RemoteCompaction() {
  const auto worker = std::make_shared<CompactionWorker>();
  Options options = Uncached();
  options.compaction_service = worker;
  // The tables from stock RocksDB have no filters, so only the worker's can save a read.
  for (int i = 0; i < 2; ++i) Fill(OpenAt(root + "/db", Uncached(), nullptr).get());
  auto db = OpenAt(root + "/db", options);
  CHECK(ReadAll(db.get()).AreStocks());
  CompactAll(db.get());
  CHECK(worker->jobs > 0 && ReadAll(db.get()).AreFew());
  db.reset();
  CheckFiltersAreInTables(root + "/db");
}

inline void Ingestion() {
  char* error = nullptr;
  rocksdb_options_t* options = rocksdb_options_create();
  skipstone_install("auto:ten", options, &error);
  CHECK(error && std::strstr(error, "not a number"));
  rocksdb_free(std::exchange(error, nullptr));
  skipstone_install(kSetting, options, &error);

  const std::string file = root + "/new.sst";
  rocksdb_envoptions_t* how = rocksdb_envoptions_create();
  rocksdb_sstfilewriter_t* writer = rocksdb_sstfilewriter_create(how, options);
  rocksdb_options_destroy(options);
  rocksdb_sstfilewriter_open(writer, file.c_str(), &error);
  for (int i = 0; i < kKeys; i += 2) {
    rocksdb_sstfilewriter_put(writer, Key(i).data(), Key(i).size(), "value", 5, &error);
  }
  rocksdb_sstfilewriter_finish(writer, &error);
  rocksdb_sstfilewriter_destroy(writer);
  rocksdb_envoptions_destroy(how);
  CHECK(!error && Names(Env::Default(), root).size() == 1);

  // The second ingest overlaps the first, so RocksDB rewrites a property of its table. From 11.12 it cannot.
  auto db = OpenAt(root + "/db", Uncached());
  IngestExternalFileOptions rewriting;
#if !SKIPSTONE_SINCE(11, 12)
  rewriting.write_global_seqno = true;
#endif
  for (int i = 0; i < 2; ++i) {
    Ok(db->IngestExternalFile({file}, rewriting));
    CHECK(ReadAll(db.get()).AreFew());
  }
  db.reset();
  CheckFiltersAreInTables(root + "/db");
}

inline void ExportAndImport() {
  auto db = OpenAt(root + "/from", Uncached());
  Fill(db.get());
  Checkpoint* checkpoint;
  ExportImportFilesMetaData* exported = nullptr;
  Ok(Checkpoint::Create(db.get(), &checkpoint));
  Ok(checkpoint->ExportColumnFamily(db->DefaultColumnFamily(), root + "/export", &exported));
  delete checkpoint;
  db.reset();
  std::filesystem::remove_all(root + "/from");

  db = OpenAt(root + "/to", Uncached());
  ColumnFamilyHandle* family = nullptr;
  Ok(db->CreateColumnFamilyWithImport(Uncached(), "imported", {}, *exported, &family));
  delete exported;
  CHECK(Eventually([&] { return ReadAll(db.get(), family).AreFew(); }));
  delete family;
  db.reset();

  skipstone::Handles handles;
  Ok(skipstone::Open(kSetting, Uncached(), root + "/to", {{"default", Uncached()}, {"imported", Uncached()}},
                     &handles, &db));
  CHECK(ReadAll(db.get(), handles[1]).AreFew() && !std::filesystem::exists(root + "/to/skipstone"));
  for (auto* handle : handles) delete handle;
}

// Records in a property all that RocksDB tells it, and marks each flushed table for compaction.
struct RecordingCollector : TablePropertiesCollector {
  struct Factory : TablePropertiesCollectorFactory {
    const char* Name() const override { return "Recording"; }
    TablePropertiesCollector* CreateTablePropertiesCollector(Context context) override {
      return new RecordingCollector(context);
    }
  };

  explicit RecordingCollector(const Factory::Context& context)
      : flushed(context.level_at_creation == 0),
        record(std::to_string(context.level_at_creation) + " of " + std::to_string(context.num_levels)) {}

  const char* Name() const override { return "Recording"; }
  Status AddUserKey(const Slice& key, const Slice&, EntryType, SequenceNumber, uint64_t size) override {
    record += " " + key.ToString() + "@" + std::to_string(size);
    return Status::OK();
  }
  void BlockAdd(uint64_t bytes, uint64_t, uint64_t) override { record += " block:" + std::to_string(bytes); }
  Status Finish(UserCollectedProperties* properties) override {
    properties->emplace("record", record += " finished");
    return Status::OK();
  }
  UserCollectedProperties GetReadableProperties() const override { return {}; }
  bool NeedCompact() const override { return flushed; }

  const bool flushed;
  std::string record;
};

inline void UsersCollector() {
  const auto run = [](const std::string& path, const char* setting) {
    Options options = Uncached();
    options.table_properties_collector_factories.push_back(std::make_shared<RecordingCollector::Factory>());
    options.disable_auto_compactions = true;
    const auto db = OpenAt(path, options, setting);
    std::vector<std::string> records;
    const auto note = [&] {
      TablePropertiesCollection tables;
      Ok(db->GetPropertiesOfAllTables(&tables));
      CHECK(tables.size() == 1);
      const TableProperties& table = *tables.begin()->second;
      records.push_back(table.property_collectors_names + table.user_collected_properties.at("record"));
      const WastedReads wasted = ReadAll(db.get());
      CHECK(setting ? wasted.AreFew() : wasted.AreStocks());
    };
    Fill(db.get());
    note();
    Ok(db->EnableAutoCompaction({db->DefaultColumnFamily()}));
    Ok(db->WaitForCompact({}));
    std::string in_level_0;
    CHECK(db->GetProperty("rocksdb.num-files-at-level0", &in_level_0) && in_level_0 == "0");
    CompactAll(db.get());
    note();
    CHECK(records[0] != records[1]);
    return records;
  };
  CHECK(run(root + "/ours", kSetting) == run(root + "/stock", nullptr));
}

inline void WriteErrors() {
  std::array<uint64_t, 2> offsets;
  int runs = 0;
  // Returns the status of the job, and that of a write after it.
  const auto run = [&](bool compacts, const char* setting, uint64_t failing) {
    const std::string path = root + "/db" + std::to_string(++runs);
    const FaultyEnv faulty;
    auto db = OpenAt(path, faulty.With(Uncached()), setting);
    if (compacts) Fill(db.get());
    for (int i = 0; i < kKeys; i += 2) Ok(db->Put({}, Key(i), "value"));
    if (compacts) Ok(db->Flush({}));
    faulty.files->failing_write = failing;
    const Status job = compacts ? db->CompactRange({}, nullptr, nullptr) : db->Flush({});
    CHECK(faulty.files->failing_write == FaultyFiles::kNever && job.ok() == (failing == FaultyFiles::kNever));
    if (job.ok()) offsets = ExtraBlockOffsets(db.get());
    const Status write = db->Put({}, Key(0), "value");
    ReadAll(db.get());
    db.reset();
    // The open flushes what the log holds.
    OpenAt(path, Uncached(), setting);
    if (setting) CheckFiltersAreInTables(path);
    return job.ToString() + ", " + std::to_string(job.severity()) + ", " + write.ToString();
  };
  for (const bool compacts : {false, true}) {
    run(compacts, kSetting, FaultyFiles::kNever);
    // Stock RocksDB has its properties block at the first offset.
    const std::string stock = run(compacts, nullptr, offsets[0] + 32);
    CHECK(stock.starts_with("IO error: injected"));
    // The second is in the first block's trailer.
    for (const uint64_t offset : {offsets[0] + 32, offsets[1] - 1, offsets[1] + 32}) {
      CHECK(run(compacts, kSetting, offset) == stock);
    }
  }
}

inline void ExceptionFromAWrite() {
  const FaultyEnv faulty;
  Options options = faulty.With(Uncached());
  Ok(skipstone::Install(kSetting, &options));
  const std::string file = root + "/new.sst";
  const auto write = [&] {
    SstFileWriter writer(EnvOptions(options), options);
    Ok(writer.Open(file));
    for (int i = 0; i < kKeys; i += 2) Ok(writer.Put(Key(i), "value"));
    try {
      return writer.Finish().ToString();
    } catch (const std::runtime_error& thrown) {
      return std::string("threw ") + thrown.what();
    }
  };
  CHECK(write() == "OK");
  const auto db = OpenAt(root + "/db", Uncached());
  Ok(db->IngestExternalFile({file}, {}));
  CHECK(ReadAll(db.get()).AreFew());
  faulty.files->write_throws = true;
  for (const uint64_t offset : ExtraBlockOffsets(db.get())) {
    faulty.files->failing_write = offset + 32;
    CHECK(write() == "threw injected");
  }
}

inline void UpperBoundOnSize() {
#if SKIPSTONE_SINCE(10, 9)
  // The rows are so small that the filters are a large part of each table, and more than RocksDB's margin.
  Options options = Uncached();
  options.target_file_size_base = 256 << 10;
  options.target_file_size_is_upper_bound = true;
  // RocksDB leaves the unfinished data block out of its estimate, so its margin must have room for one.
  options.table_factory->GetOptions<BlockBasedTableOptions>()->block_size = 1024;
  for (const char* setting : {kSetting, "auto:10+ranges:16"}) {
    const auto db = OpenAt(root + "/" + setting, options, setting);
    for (int i = 0; i < 100'000; i += 2) Ok(db->Put({}, Key(i), "value"));
    Ok(db->Flush({}));
    Fill(db.get());
    CompactAll(db.get());
    std::vector<LiveFileMetaData> tables;
    db->GetLiveFilesMetaData(&tables);
    CHECK(tables.size() > 3 && tables.size() < 8 && ReadAll(db.get()).AreFew());
    for (const auto& table : tables) CHECK(table.size <= options.target_file_size_base);
  }
#endif
}
