// usage: linked CASE FOLDER
#include <rocksdb/convenience.h>
#include <rocksdb/env_encryption.h>
#include <rocksdb/memtablerep.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/db_ttl.h>
#include <rocksdb/utilities/options_util.h>
#include <skipstone.h>

#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "transactions.h"

using namespace rocksdb;

static std::string path;
static const char kSetting[] = "bloom:12;other=compact:16";
static const skipstone::Families kFamilies{{"default", {}}, {"other", {}}};

static Options Creating() {
  Options options;
  options.create_if_missing = options.create_missing_column_families = true;
  return options;
}

// Each kind of database, with one column family or with two. `open` gets the handles to fill.
template <typename Open>
static void Try(bool writes, Open open) {
  skipstone::Handles handles;
  const std::unique_ptr<DB> db(open(&handles));
  for (auto* family : handles.empty() ? skipstone::Handles{db->DefaultColumnFamily()} : handles) {
    if (writes) Fill(db.get(), family);
    CHECK(IsGated(db.get(), family));
  }
  std::string stats, metrics;
  CHECK(db->GetProperty("skipstone.stats", &stats) && stats.find("default") != stats.npos);
  CHECK(db->GetProperty("skipstone.metrics", &metrics) && metrics.find(path) != metrics.npos);
  CHECK(db->GetProperty("rocksdb.stats", &stats) && !db->GetProperty("skipstone.none", &stats));
  CHECK(Number(db.get(), "skipstone.warnings") == handles.empty());
  for (auto* family : handles) Ok(db->DestroyColumnFamilyHandle(family));
}

static void OpensInCpp() {
  const Options options = Creating();
  const TransactionDBOptions locking;
  std::unique_ptr<DB> db;
  TransactionDB* pessimistic;
  OptimisticTransactionDB* optimistic;
  using skipstone::Open, skipstone::OpenForReadOnly;
  Try(true, [&](auto*) { return Ok(Open(kSetting, options, path, &db)), db.release(); });
  Try(true, [&](auto*) { return Ok(Open(kSetting, options, locking, path, &pessimistic)), pessimistic; });
  Try(true, [&](auto*) { return Ok(Open(kSetting, options, path, &optimistic)), optimistic; });
  Try(false, [&](auto*) { return Ok(OpenForReadOnly(kSetting, options, path, &db)), db.release(); });
  Try(true, [&](auto* handles) {
    return Ok(Open(kSetting, options, path, kFamilies, handles, &db)), db.release();
  });
  Try(true, [&](auto* handles) {
    return Ok(Open(kSetting, options, locking, path, kFamilies, handles, &pessimistic)), pessimistic;
  });
  Try(true, [&](auto* handles) {
    return Ok(Open(kSetting, options, path, kFamilies, handles, &optimistic)), optimistic;
  });
  Try(false, [&](auto* handles) {
    return Ok(OpenForReadOnly(kSetting, options, path, kFamilies, handles, &db)), db.release();
  });
  Try(true, [&](auto* handles) {
    DBWithTTL* expiring;
    Ok(skipstone::OpenWith(kSetting, options, kFamilies, handles, [&](auto& ours, auto& families) {
      return DBWithTTL::Open(ours, path + "/ttl", families, handles, &expiring, {3600, 3600});
    }));
    return expiring;
  });
}

static void BatchesOfTransactions() {
  const Options options = WithMergeOperator(Creating());
  std::filesystem::create_directory(path);
  for (const TxnDBWritePolicy policy : {WRITE_COMMITTED, WRITE_PREPARED, WRITE_UNPREPARED}) {
    TransactionDBOptions locking;
    locking.write_policy = policy;
    TransactionDB* pessimistic;
    Ok(skipstone::Open("auto:10", options, locking, path + "/" + std::to_string(policy), &pessimistic));
    CHECK(BatchesAreGated(pessimistic));
  }
  OptimisticTransactionDB* optimistic;
  Ok(skipstone::Open("auto:10", options, path + "/optimistic", &optimistic));
  CHECK(BatchesAreGated(optimistic));
  Ok(OptimisticTransactionDB::Open(options, path + "/stock", &optimistic));
  CHECK(!BatchesAreGated(optimistic));
}

// Each of C's objects starts with a pointer to C++'s.
template <typename Cpp>
static Cpp* Inside(void* object) {
  return *static_cast<Cpp**>(object);
}

static void OpensInC() {
  char* error = nullptr;
  rocksdb_options_t* options = rocksdb_options_create();
  rocksdb_options_set_create_if_missing(options, 1);
  rocksdb_options_set_create_missing_column_families(options, 1);
  rocksdb_transactiondb_options_t* locking = rocksdb_transactiondb_options_create();
  const char *names[] = {"default", "other"}, *at = path.c_str();
  const rocksdb_options_t* each[] = {options, options};
  rocksdb_column_family_handle_t* handles[2] = {};
  const auto check = [&](bool writes, auto* opened, auto close) {
    CHECK(opened && !error);
    DB* db = Inside<DB>(opened);
    for (auto*& handle : handles) {
      auto* family = handle ? Inside<ColumnFamilyHandle>(handle) : db->DefaultColumnFamily();
      if (writes) Fill(db, family);
      CHECK(IsGated(db, family));
      if (handle) rocksdb_column_family_handle_destroy(std::exchange(handle, nullptr));
    }
    close(opened);
  };
  check(true, skipstone_open(kSetting, options, at, &error), rocksdb_close);
  check(false, skipstone_open_for_read_only(kSetting, options, at, 0, &error), rocksdb_close);
  check(true, skipstone_transactiondb_open(kSetting, options, locking, at, &error),
        rocksdb_transactiondb_close);
  check(true, skipstone_optimistictransactiondb_open(kSetting, options, at, &error),
        rocksdb_optimistictransactiondb_close);
  check(true, skipstone_open_column_families(kSetting, options, at, 2, names, each, handles, &error),
        rocksdb_close);
  check(false,
        skipstone_open_for_read_only_column_families(kSetting, options, at, 2, names, each, handles,
                                                     0, &error),
        rocksdb_close);
  check(true,
        skipstone_transactiondb_open_column_families(kSetting, options, locking, at, 2, names, each,
                                                     handles, &error),
        rocksdb_transactiondb_close);
  check(true,
        skipstone_optimistictransactiondb_open_column_families(kSetting, options, at, 2, names,
                                                               each, handles, &error),
        rocksdb_optimistictransactiondb_close);
}

static void Errors() {
  std::unique_ptr<DB> db;
  const Status bad = skipstone::Open("bloom:99", Creating(), path, &db);
  CHECK(bad.IsInvalidArgument() && bad.ToString().find("from 1 to 40") != std::string::npos);
  Options plain = Creating();
  plain.table_factory.reset(NewPlainTableFactory());
  CHECK(skipstone::Open("auto:10", plain, path, &db).IsInvalidArgument());
  CHECK(!db && !std::filesystem::exists(path));

  // An error replaces the one before it.
  char *error = nullptr, *stock = nullptr;
  rocksdb_options_t* options = rocksdb_options_create();
  CHECK(!skipstone_open(nullptr, options, path.c_str(), &error) && std::strstr(error, "empty"));
  CHECK(!skipstone_open("ribbon:9", options, path.c_str(), &error) && std::strstr(error, "ribbon"));
  CHECK(!skipstone_open("auto:10", options, path.c_str(), &error));
  CHECK(!rocksdb_open(options, path.c_str(), &stock) && std::strcmp(error, stock) == 0);
}

struct CaseBlind : Comparator {
  const char* Name() const override { return "case-blind"; }
  int Compare(const Slice& a, const Slice& b) const override {
    return strcasecmp(a.ToString().c_str(), b.ToString().c_str());
  }
  void FindShortestSeparator(std::string*, const Slice&) const override {}
  void FindShortSuccessor(std::string*) const override {}
};

static void OptionsThatWereOurs() {
  const CaseBlind order;
  Options options = Creating();
  options.prefix_extractor.reset(NewFixedPrefixTransform(2));
  std::unique_ptr<DB> db;
  Ok(skipstone::Open("auto:10", options, path, &db));
  for (const char* key : {"aa", "zz"}) Ok(db->Put({}, key, ""));
  Ok(db->Flush({}));

  ColumnFamilyOptions copied = db->GetOptions();
  copied.comparator = &order;
  copied.prefix_extractor = nullptr;
  ColumnFamilyHandle* family;
  Ok(db->CreateColumnFamily(copied, "blind", &family));
  Ok(db->Put({}, family, "KEY", ""));
  std::string value;
  Ok(db->Get({}, family, "key", &value));
  Ok(db->Flush({}, family));
  Ok(db->Get({}, family, "key", &value));
  Ok(db->DropColumnFamily(family));
  delete family;

  copied.comparator = BytewiseComparatorWithU64Ts();
  Ok(db->CreateColumnFamily(copied, "timed", &family));
  Ok(db->Put({}, family, "key", std::string(8, 1), ""));
  const Slice later = "\2\2\2\2\2\2\2\2";
  ReadOptions reading;
  reading.timestamp = &later;
  Ok(db->Get(reading, family, "key", &value));
  Ok(db->DropColumnFamily(family));
  delete family;
  db.reset();

  // With no filter policy of the user's, a seek for an absent prefix goes on to the next.
  DBOptions saved;
  skipstone::Families families;
  Ok(LoadLatestOptions({}, path, &saved, &families));
  Ok(skipstone::Open("auto:10", Options(saved, families[0].options), path, &db));
  const std::unique_ptr<Iterator> rows(db->NewIterator({}));
  rows->Seek("mm");
  CHECK(rows->Valid() && rows->key() == "zz");
}

// A run of hits makes lookups skip the table's filter. Stock's filter spares an absent key the read that times out.
static void DeadlineAfterHits() {
  Options options = Creating();
  BlockBasedTableOptions table;
  table.no_block_cache = true;
  options.table_factory.reset(NewBlockBasedTableFactory(table));
  std::unique_ptr<DB> db;
  Ok(skipstone::Open("auto:16", options, path, &db));
  Fill(db.get(), db->DefaultColumnFamily());
  std::string value;
  for (int i = 0; i < 200; i += 2) Ok(db->Get({}, Key(i), &value));
  ReadOptions late;
  late.deadline = std::chrono::microseconds(1);
  CHECK(db->Get(late, Key(1), &value).IsNotFound());
}

// Before RocksDB 10.1, a compaction installs its tables with the extractor that it started with, and the next
// memtable is installed over them with the latest one.
static void ExtractorChangedDuringCompaction() {
  struct Changer : EventListener {
    DB* db = nullptr;
    void OnSubcompactionBegin(const SubcompactionJobInfo&) override {
      Ok(db->SetOptions({{"prefix_extractor", "fixed:2"}}));
    }
  };
  const auto changer = std::make_shared<Changer>();
  Options options = Creating();
  options.listeners.push_back(changer);
  options.prefix_extractor.reset(NewFixedPrefixTransform(4));
  std::unique_ptr<DB> db;
  Ok(skipstone::Open("auto:10", options, path, &db));
  changer->db = db.get();
  for (int table = 0; table < 2; ++table) {
    for (const char* key : {"aaaa1", "aacc1"}) Ok(db->Put({}, key, ""));
    Ok(db->Flush({}));
  }
  Ok(db->CompactRange({}, nullptr, nullptr));
  Ok(db->PauseBackgroundWork());
  Ok(db->Put({}, "zzzz1", ""));
  FlushOptions sealing;
  sealing.wait = false;
  Ok(db->Flush(sealing));

  ReadOptions within_prefix;
  within_prefix.prefix_same_as_start = true;
  const std::unique_ptr<Iterator> rows(db->NewIterator(within_prefix));
  rows->Seek("aabb");
  CHECK(rows->Valid() && rows->key() == "aacc1");
  Ok(db->ContinueBackgroundWork());
}

// Every object of Skipstone's that a program can reach.
static void DynamicCasts() {
  struct Own : EventListener {};
  Options options = Creating();
  options.listeners.push_back(std::make_shared<Own>());
  options.prefix_extractor.reset(NewFixedPrefixTransform(2));
  std::unique_ptr<DB> db;
  Ok(skipstone::Open("auto:10", options, path, &db));
  const Options used = db->GetOptions();
  int own = 0;
  for (const auto& listener : used.listeners) own += dynamic_cast<Own*>(listener.get()) != nullptr;
  CHECK(own == 1 && dynamic_cast<SkipListFactory*>(used.memtable_factory.get()));
  CHECK(dynamic_cast<const TableFactory*>(static_cast<Customizable*>(used.table_factory.get())));
  ReadOptions within_prefix;
  within_prefix.prefix_same_as_start = true;
  const std::unique_ptr<Iterator> rows(db->NewIterator(within_prefix));
  CHECK(dynamic_cast<Iterator*>(static_cast<IteratorBase*>(rows.get())));
  CHECK(!dynamic_cast<TransactionDB*>(db.get()));
}

// With the static library, this runs before any constructor of Skipstone's would.
[[gnu::constructor(101)]] static void OpenBeforeMain(int, char** arguments) {
  if (std::strcmp(arguments[1], "early") != 0) return;
  std::unique_ptr<DB> db;
  Ok(skipstone::Open("auto:10", Creating(), arguments[2], &db));
  Fill(db.get(), db->DefaultColumnFamily());
  CHECK(IsGated(db.get(), db->DefaultColumnFamily()));
}

// A table with no filter gets a sidecar, which serves the next open too. Returns its path.
static std::string BackfillIn(Env* env) {
  Options options = Creating();
  options.env = env;
  std::unique_ptr<DB> db;
  Ok(DB::Open(options, path, Into(&db)));
  Fill(db.get(), db->DefaultColumnFamily());
  db.reset();
  Ok(skipstone::Open("auto:10+backfill:1GiB", options, path, &db));
  for (int tries = 0; !IsGated(db.get(), db->DefaultColumnFamily()); ++tries) {
    CHECK(tries < 1000);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  Ok(db->Close());
  db.reset();
  Ok(skipstone::OpenForReadOnly("auto:10", options, path, &db));
  CHECK(IsGated(db.get(), db->DefaultColumnFamily()));
  std::vector<std::string> sidecars;
  Ok(env->GetChildren(path + "/skipstone", &sidecars));
  CHECK(sidecars.size() == 1);
  return path + "/skipstone/" + sidecars[0];
}

static void InMemory() {
  const std::unique_ptr<Env> env(NewMemEnv(Env::Default()));
  BackfillIn(env.get());
  CHECK(!std::filesystem::exists(path));
}

static void Encrypted() {
  std::shared_ptr<EncryptionProvider> provider;
  Ok(EncryptionProvider::CreateFromString({}, "CTR://test", &provider));
  const std::unique_ptr<Env> env(NewEncryptedEnv(Env::Default(), provider));
  std::ifstream sidecar(BackfillIn(env.get()));
  const std::string bytes(std::istreambuf_iterator<char>(sidecar), {});
  CHECK(bytes.size() > 1000 && !bytes.ends_with("SIDE"));
}

// Leaves a page of metrics for two databases, one opened from C++ and one from C, in a file.
static void Controls() {
  const Options options = Creating();
  std::unique_ptr<DB> db;
  Ok(skipstone::Open("auto:10", options, path, &db));
  Fill(db.get(), db->DefaultColumnFamily());
  Ok(db->SetOptions({{"skipstone.gate", "false"}}));
  CHECK(db->SetOptions({{"skipstone.gate", "true"}, {"skipstone.audit", "x"}}).IsInvalidArgument());
  CHECK(!IsGated(db.get(), db->DefaultColumnFamily()));
  Ok(db->SetDBOptions({{"skipstone.gate", "true"}, {"max_background_jobs", "3"}}));
  CHECK(IsGated(db.get(), db->DefaultColumnFamily()) && db->GetDBOptions().max_background_jobs == 3);

  char* error = nullptr;
  rocksdb_t* in_c = skipstone_open("auto:10", reinterpret_cast<const rocksdb_options_t*>(&options),
                                   (path + "/other").c_str(), &error);
  const char *names[] = {"skipstone.memory"}, *values[] = {"1KiB"};
  rocksdb_set_options(in_c, 1, names, values, &error);
  CHECK(!error);
  char* page = skipstone_metrics();
  CHECK(page == skipstone::Metrics());
  CHECK(std::string(page).find("/other\"} 1024\n") != std::string::npos);
  CHECK(std::string(page).find("skipstone_warnings{database=\"" + path + "\"}") != std::string::npos);
  std::ofstream(path + "/page") << page;
  std::free(page);
  rocksdb_close(in_c);
}

int main(int, char** arguments) {
  path = arguments[2];
  const std::map<std::string, void (*)()> cases{{"c++", OpensInCpp}, {"c", OpensInC},
      {"batches", BatchesOfTransactions}, {"errors", Errors}, {"controls", Controls}, {"memory", InMemory}, {"encrypted", Encrypted},
      {"copied", OptionsThatWereOurs}, {"casts", DynamicCasts}, {"early", [] {}},
      {"deadline", DeadlineAfterHits}, {"extractor", ExtractorChangedDuringCompaction}};
  cases.at(arguments[1])();
}
