// usage: power_cut trial FOLDER SEED CUTS | power_cut check DB
//
// Each round opens what the last cut left, checks it, and is cut at a random point of one job. So file numbers are
// used again, and sidecars outlive their tables, as they would on a machine that keeps losing power.
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>
#include <skipstone.h>

#include <atomic>
#include <set>
#include <thread>

#include "../check.h"
#include "volatile_files.h"

using namespace rocksdb;
namespace fs = std::filesystem;

enum class Job { Flush, Compaction, Ingestion, Backfill };
constexpr int kJobs = 4;

// A new database is begun after this many cuts, which keeps the checks short.
constexpr int kCutsOfOneDatabase = 12;

constexpr int kKeysOfOneWrite = 150;

struct Setup {
  const char* setting;
  // Under FIFO compaction every table has its filters in sidecars.
  bool fifo;
};

constexpr Setup kSetups[] = {{"auto:10+ranges:16", false}, {"auto:10+ranges:16", true}, {"bloom:12+stock+ranges:16", false}};

// There is no filter policy and no block cache, so an absent key reads a block unless Skipstone saves it that.
static Options OptionsOf(const Setup& setup, Env* env) {
  Options options;
  options.env = env;
  options.create_if_missing = options.disable_auto_compactions = true;
  options.compression = kNoCompression;
  options.max_file_opening_threads = 1;
  options.target_file_size_base = 16 << 10;
  options.writable_file_max_buffer_size = 4 << 10;
  if (setup.fifo) {
    options.compaction_style = kCompactionStyleFIFO;
    options.compaction_options_fifo.allow_compaction = true;
    options.level0_file_num_compaction_trigger = 2;
  }
  BlockBasedTableOptions table;
  table.no_block_cache = true;
  options.table_factory.reset(NewBlockBasedTableFactory(table));
  return options;
}

static std::unique_ptr<DB> Open(const std::string& setting, const Options& options, const fs::path& path) {
  std::unique_ptr<DB> db;
  Ok(skipstone::Open(setting, options, path, &db));
  return db;
}

struct Tally {
  uint64_t keys = 0, reads_skipped = 0, rejected = 0, torn_files = 0, lost_entries = 0;
};

// For a database that has not been read since its open. A scan with no bounds asks no filter, so it gives the
// truth. Every key in it must then be found through the filters.
static void Check(DB* db, const std::vector<std::string>& synced, Tally* tally) {
  std::set<std::string> stored;
  const std::unique_ptr<Iterator> all(db->NewIterator({}));
  for (all->SeekToFirst(); all->Valid(); all->Next()) stored.insert(all->key().ToString());
  Ok(all->status());
  for (const std::string& key : synced) CHECK(stored.contains(key));

  for (const std::string& key : stored) {
    std::string value;
    const bool lookup_finds_key = db->Get({}, key, &value).ok() && value == key;
    CHECK(lookup_finds_key);
    const std::string absent = key + "~";
    CHECK(db->Get({}, absent, &value).IsNotFound());
    const Slice bound = absent;
    ReadOptions bounded;
    bounded.iterate_upper_bound = &bound;
    const std::unique_ptr<Iterator> rows(db->NewIterator(bounded));
    rows->Seek(key);
    const bool scan_finds_key = rows->Valid() && rows->key() == key;
    CHECK(scan_finds_key);
  }
  tally->keys += stored.size();
  tally->rejected += Number(db, "skipstone.gate-rejected");
  tally->reads_skipped += Number(db, "skipstone.reads-skipped");
}

// Returns once the background backfill has left no table without its filters.
static std::unique_ptr<DB> OpenAndBackfill(const Setup& setup, const Options& options, const fs::path& path) {
  auto db = Open(setup.setting + std::string("+backfill:1GiB"), options, path);
  const auto end = std::chrono::steady_clock::now() + std::chrono::minutes(2);
  while (Number(db.get(), "skipstone.warnings") > 0) {
    CHECK(std::chrono::steady_clock::now() < end);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return db;
}

// One run of a database, from a cut to the next.
class Round {
 public:
  Round(const Setup& setup, const fs::path& root, std::vector<std::string>* keys, std::mt19937_64* random)
      : setup_(setup), root_(root), keys_(*keys), random_(*random), cut_random_(random_()), durable_(keys->size()) {}

  // Leaves in `keys` those that had been synced at the cut.
  Image Run(Job job, Tally* tally) {
    db_ = Open(setup_.setting, options_, root_ / "db");
    Check(db_.get(), keys_, tally);
    if (job == Job::Backfill) {
      db_.reset();
      db_ = Open("none", options_, root_ / "db");
    }
    for (int tables = job == Job::Compaction ? 2 : job == Job::Backfill; tables > 0; --tables) {
      Write(/*sync=*/false);
      Flush();
    }
    Write(/*sync=*/true);
    Write(/*sync=*/false);
    if (job == Job::Ingestion) return Ingest();
    if (job == Job::Flush) return CutDuring([&] { Flush(); });
    if (job == Job::Compaction) return CutDuring([&] { Compact(); });
    Flush();
    db_.reset();
    return CutDuring([&] { OpenAndBackfill(setup_, options_, root_ / "db"); }, /*from_first_sidecar=*/true);
  }

 private:
  std::set<std::string> NewKeys() {
    std::set<std::string> keys;
    while (keys.size() < kKeysOfOneWrite) keys.insert("key" + std::to_string(random_() | 1ull << 62).substr(0, 18));
    return keys;
  }

  void Write(bool sync) {
    WriteBatch batch;
    for (const std::string& key : NewKeys()) Ok(batch.Put(keys_.emplace_back(key), key));
    WriteOptions options;
    options.sync = sync;
    Ok(db_->Write(options, &batch));
    if (sync) durable_ = keys_.size();
  }

  void Flush() {
    Ok(db_->Flush({}));
    durable_ = keys_.size();
  }

  void Compact() {
    CompactRangeOptions options;
    options.bottommost_level_compaction = BottommostLevelCompaction::kForceOptimized;
    Ok(db_->CompactRange(options, nullptr, nullptr));
    Ok(db_->WaitForCompact({}));
  }

  // The file's keys overlap the memtable's, so the ingestion flushes that first.
  Image Ingest() {
    Options writing = options_;
    Ok(skipstone::Install(setup_.setting, &writing));
    SstFileWriter writer({}, writing);
    Ok(writer.Open(root_ / "new.sst"));
    for (const std::string& key : NewKeys()) Ok(writer.Put(keys_.emplace_back(key), key));
    Ok(writer.Finish());
    IngestExternalFileOptions options;
    options.move_files = random_() % 2;
    return CutDuring([&] {
      Ok(db_->IngestExternalFile({root_ / "new.sst"}, options));
      durable_ = keys_.size();
    });
  }

  // Each moment just before or after a change to the files is equally likely to be the cut. `from_first_sidecar`
  // leaves out those before a new file appears among the sidecars.
  Image CutDuring(const std::function<void()>& job, bool from_first_sidecar = false) {
    const auto sidecars = [&] {
      std::error_code missing;
      return std::distance(fs::directory_iterator(root_ / "db/skipstone", missing), {});
    };
    Image image;
    size_t moments = 0, durable = 0;
    auto fewest_sidecars = sidecars();
    files_->Observe([&] {
      if (from_first_sidecar && moments == 0) {
        const auto now = sidecars();
        if (now <= std::exchange(fewest_sidecars, std::min(fewest_sidecars, now))) return;
      }
      if (cut_random_() % ++moments > 0) return;
      durable = durable_;
      image = files_->Cut(cut_random_);
    });
    job();
    // The close is observed too, so that some cuts come after the job has been acknowledged.
    db_.reset();
    files_->Observe(nullptr);
    CHECK(moments > 0);
    keys_.resize(durable);
    return image;
  }

  const Setup setup_;
  const fs::path root_;
  // The keys that have been written, in order. The first `durable_` of them must survive a cut.
  std::vector<std::string>& keys_;
  std::mt19937_64& random_;
  // Only the observer uses this, on whichever thread changes a file.
  std::mt19937_64 cut_random_;
  std::atomic<size_t> durable_;
  const std::shared_ptr<VolatileFiles> files_ = std::make_shared<VolatileFiles>(root_);
  const std::unique_ptr<Env> env_ = NewCompositeEnv(files_);
  const Options options_ = OptionsOf(setup_, env_.get());
  std::unique_ptr<DB> db_;
};

static void RunTrial(const fs::path& folder, uint64_t seed, int cuts) {
  std::mt19937_64 random(seed);
  Tally tally;
  for (int first = 0; first < cuts; first += kCutsOfOneDatabase) {
    const Setup& setup = kSetups[first / kCutsOfOneDatabase % std::size(kSetups)];
    const fs::path root = folder / "disk";
    std::vector<std::string> synced;
    fs::remove_all(root);
    fs::create_directories(root / "db");
    for (int cut = 0; cut < kCutsOfOneDatabase; ++cut) {
      const Image image = Round(setup, root, &synced, &random).Run(static_cast<Job>(cut % kJobs), &tally);
      fs::remove_all(root);
      image.WriteTo(root);
      tally.torn_files += image.torn_files;
      tally.lost_entries += image.lost_entries;
    }
    Check(Open(setup.setting, OptionsOf(setup, Env::Default()), root / "db").get(), synced, &tally);

    // A backfill replaces whatever filters the cuts have taken.
    Tally mended;
    OpenAndBackfill(setup, OptionsOf(setup, Env::Default()), root / "db");
    Check(Open(setup.setting, OptionsOf(setup, Env::Default()), root / "db").get(), synced, &mended);
    CHECK(mended.rejected > mended.keys * 0.9);
  }
  std::printf("%d cuts tore %lu files and undid %lu changes to folders. %lu keys were found. Filters saved %lu reads.\n",
              cuts, tally.torn_files, tally.lost_entries, tally.keys, tally.reads_skipped);
  CHECK(tally.torn_files > 0 && tally.lost_entries > 0 && tally.reads_skipped > tally.keys);
}

int main(int, char** arguments) {
  if (arguments[1] == std::string("trial")) {
    RunTrial(arguments[2], std::stoull(arguments[3]), std::stoi(arguments[4]));
  } else {
    Tally tally;
    Check(Open(kSetups[1].setting, OptionsOf(kSetups[1], Env::Default()), arguments[2]).get(), {}, &tally);
  }
}
