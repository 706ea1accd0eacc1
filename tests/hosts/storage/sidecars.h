// Filters in files of their own: reading them again, and removing them.
#pragma once

#include <rocksdb/compaction_filter.h>
#include <rocksdb/sst_partitioner.h>

#include <fstream>

#include "faulty_files.h"

inline uint64_t Alerts(DB* db) {
  return Number(db, "skipstone.warnings") + Number(db, "skipstone.unusable-tables");
}

// The four databases are open together, so that they share the wait for the retry.
inline void FailedReadsAreRetried() {
  FaultyEnv faulty[4];
  std::vector<std::unique_ptr<DB>> databases;
  for (int i = 0; i < 4; ++i) {
    const bool sidecar = i / 2, ranges = i % 2;
    const std::string path = root + "/db" + std::to_string(i);
    const Options options = faulty[i].With(sidecar ? Fifo() : Uncached());
    auto db = OpenAt(path, options);
    Fill(db.get());
    const uint64_t block = sidecar ? 0 : ExtraBlockOffsets(db.get())[ranges];
    db.reset();
    faulty[i].files->is_chosen = [=](const std::string& file, uint64_t offset) {
      return sidecar ? file.ends_with(ranges ? ".ranges" : ".filter") : file.ends_with(".sst") && offset == block;
    };
    faulty[i].files->reads_fail = true;
    db = OpenAt(path, options);
    const WastedReads wasted = ReadAll(db.get());
    CHECK((ranges ? wasted.scans : wasted.lookups) > kKeys * 0.45 && Alerts(db.get()) > 0);
    faulty[i].files->reads_fail = false;
    databases.push_back(std::move(db));
  }
  for (const auto& db : databases) {
    CHECK(Eventually([&] {
      return ReadAll(db.get()).AreFew() && Alerts(db.get()) == 0;
    }));
  }
}

// Cancels a compaction half way through its keys.
struct Canceller : CompactionFilter {
  const char* Name() const override { return "Canceller"; }
  bool Filter(int, const Slice& key, const Slice&, std::string*, bool*) const override {
    if (key == Key(kKeys / 2)) cancelled = true;
    return false;
  }

  mutable std::atomic<bool> cancelled = false;
};

// The tables that were to be compacted keep their sidecars, and no others are left.
inline void CancelCompactions(const std::string& path, Options options) {
  Canceller canceller;
  options.compaction_filter = &canceller;
  options.disable_auto_compactions = true;
  // Below level 0, a compaction finishes a table after each hundred keys.
  options.sst_partitioner_factory = NewSstPartitionerFixedPrefixFactory(Key(0).size() - 2);
  // A FIFO compaction then merges two tables, where it would otherwise only delete.
  options.compaction_options_fifo.allow_compaction = true;
  options.level0_file_num_compaction_trigger = 2;
  const auto db = OpenAt(path, options);
  const auto sidecars = Names(options.env, path + "/skipstone"), tables = Names(options.env, path, ".sst");
  for (int i = 0; i < 10; ++i) {
    CompactRangeOptions cancellable;
    cancellable.canceled = &canceller.cancelled;
    canceller.cancelled = false;
    CHECK(db->CompactRange(cancellable, nullptr, nullptr).IsManualCompactionPaused());
  }
#if ROCKSDB_MAJOR < 11
  // These releases leave an unfinished table until they next list the folder, which this makes them do.
  Ok(db->DisableFileDeletions());
  Ok(db->EnableFileDeletions());
#endif
  CHECK(Eventually([&] {
    return Names(options.env, path, ".sst") == tables && Names(options.env, path + "/skipstone") == sidecars;
  }));
  CHECK(ReadAll(db.get()).AreFew());
}

// The table is still in RocksDB's buffer when its sidecars are written, and its first write then fails.
inline void SidecarsOfAFailedFlushGo() {
  const FaultyEnv faulty;
  const std::string path = root + "/db";
  const auto db = OpenAt(path, Fifo(faulty.env.get()));
  Fill(db.get());
  const auto sidecars = Names(Env::Default(), path + "/skipstone");
  faulty.files->failing_write = 0;
  Ok(db->Put({}, Key(0), "value"));
  CHECK(db->Flush({}).IsIOError() && sidecars.size() == 2);
  CHECK(Eventually([&] { return Names(Env::Default(), path + "/skipstone") == sidecars; }));
  CHECK(ReadAll(db.get()).AreFew());
}

inline void FifoSidecarsGo(Env* env) {
  const std::string path = root + "/fifo";
  Options options = Fifo(env);
  options.compaction_options_fifo.max_table_files_size = 50'000;
  for (int restart = 0; restart < 20; ++restart) {
    auto db = OpenAt(path, options);
    Fill(db.get());
    Ok(db->WaitForCompact({}));
    db.reset();
    const size_t tables = Names(env, path, ".sst").size();
    CHECK(tables <= 2 && Names(env, path + "/skipstone").size() == 2 * tables);
  }
  CancelCompactions(path, options);
  Ok(skipstone::Destroy(path, options));
  CHECK(env->FileExists(path).IsNotFound() && Names(env, path).empty());
}

inline void BackfilledSidecarsGo(Env* env) {
  const std::string path = root + "/backfilled", backfilling = kSetting + std::string("+backfill:1GiB");
  const Options options = Uncached(env);
  for (int restart = 0; restart < 3; ++restart) {
    auto db = OpenAt(path, options, nullptr);
    Fill(db.get());
    Fill(db.get());
    db.reset();
    db = OpenAt(path, options, backfilling.c_str());
    CHECK(Eventually([&] { return ReadAll(db.get()).AreFew(); }));
    db.reset();
    CHECK(Names(env, path + "/skipstone").size() == 4);
    if (restart == 0) CancelCompactions(path, options);

    // The tables are deleted by stock RocksDB once, and otherwise under Skipstone.
    db = OpenAt(path, options, restart == 1 ? nullptr : kSetting);
    Fill(db.get());
    CompactAll(db.get());
    db.reset();
    if (restart == 1) {
      db = OpenAt(path, options);
      Fill(db.get());
      CompactAll(db.get());
      db.reset();
    }
    CHECK(!Names(env, path).contains("skipstone"));
    CHECK(ReadAll(OpenAt(path, options).get()).AreFew());
  }
}

inline void SidecarsGo(std::unique_ptr<Env> env) {
  FifoSidecarsGo(env.get());
  BackfilledSidecarsGo(env.get());
}

// Makes a database with sidecars in `tables`.
inline void MakeWithSidecars(const std::string& path, const Options& options, const std::string& tables) {
  const auto db = OpenAt(path, options);
  Fill(db.get());
  CHECK(ReadAll(db.get()).AreFew() && Names(Env::Default(), tables + "/skipstone").size() == 2);
}

using Destroyer = std::function<Status(const std::string&, const Options&, const skipstone::Families&)>;

inline void Destroys(const Destroyer& destroy, bool takes_families) {
  namespace fs = std::filesystem;
  const std::string path = root + "/db", other = root + "/other";
  Options options = Fifo();
  MakeWithSidecars(path, options, path);
  {
    const auto db = OpenAt(path, options);
    CHECK(!destroy(path, options, {}).ok() && Names(options.env, path + "/skipstone").size() == 2);
  }
  Ok(destroy(path, options, {}));
  CHECK(fs::is_empty(root));
  Ok(destroy(path, options, {}));
  CHECK(fs::is_empty(root));

  // RocksDB takes a null Env for the default one.
  MakeWithSidecars(path, options, path);
  Ok(destroy(path, Fifo(nullptr), {}));
  CHECK(fs::is_empty(root));

  options.db_paths = {{other, 1 << 30}};
  MakeWithSidecars(path, options, other);
  Ok(destroy(path, options, {}));
  CHECK(fs::is_empty(root));

  // RocksDB looks only in the `cf_paths` of the column families that it is given.
  options.cf_paths = std::exchange(options.db_paths, {});
  fs::create_directory(other);
  Ok(destroy(path, options, {}));
  CHECK(fs::exists(other));
  MakeWithSidecars(path, options, other);
  Ok(destroy(path, options, {}));
  CHECK(Names(options.env, other, ".sst").size() == 1 && Names(options.env, other + "/skipstone").size() == 2);
  fs::remove_all(other);
  if (takes_families) {
    MakeWithSidecars(path, options, other);
    Ok(destroy(path, Fifo(), {{"default", options}}));
    CHECK(fs::is_empty(root));
  }

  // The user's own files stay, wherever they are.
  MakeWithSidecars(path, Fifo(), path);
  for (const char* name : {"/notes", "/skipstone/notes"}) std::ofstream(path + name) << "text";
  Ok(destroy(path, Fifo(), {}));
  CHECK(Names(options.env, path) == std::set<std::string>({"notes", "skipstone"}));
  CHECK(Names(options.env, path + "/skipstone") == std::set<std::string>({"notes"}));
}

// A rocksdb_options_t is an Options.
inline Status DestroyInC(const std::string& path, const Options& options, const skipstone::Families&) {
  char* error = nullptr;
  skipstone_destroy_db(reinterpret_cast<const rocksdb_options_t*>(&options), path.c_str(), &error);
  const Status status = error ? Status::IOError(error) : Status::OK();
  rocksdb_free(error);
  return status;
}
