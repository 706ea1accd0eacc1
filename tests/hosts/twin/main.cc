// usage: twin SEED SETTING FOLDER
//
// Draws a user's configuration and calls from the seed, runs them on a new database in the folder,
// and prints a transcript. It must be the same on stock RocksDB, with the library and preloaded.
// Standard error gets the number of keys that the gate rejected, which is no part of it.
#include <rocksdb/memtablerep.h>
#include <rocksdb/utilities/options_util.h>

#include "../into.h"
#include "lookups.h"
#include "open.h"
#include "refusals.h"
#include "scans.h"
#include "transactions.h"
#include "writes.h"

namespace {

constexpr int kOpens = 3;

// The only difference from stock that is allowed: a `skipstone` folder, until the database is destroyed.
bool MayHaveSidecars(Load load) { return load == Load::kFifo; }

void Read(Session& session, int rounds) {
  while (rounds--) {
    for (int i = 0; i < 8; ++i) LookUp(session);
    LookUpBatches(session);
    // An iterator pins an index for each table in level 0, which would overfill that cache.
    if (session.choices.load == Load::kStrictCache) continue;
    for (int i = 0; i < 12; ++i) Scan(session);
  }
}

void RunMixedLoad(Session& session) {
  Dice& dice = session.dice;
  for (int step = 0; step < 6; ++step) {
    WriteMixed(session);
    if (dice.OneIn(2)) Flush(session);
    if (dice.OneIn(8)) Compact(session);
    if (!session.snapshot && dice.OneIn(4)) session.snapshot = session.db->GetSnapshot();
    Read(session, 2);
  }
  ScanAll(session);
}

void RunTableLoad(Session& session, int open) {
  for (int i = 0; i < Keys::kTables / kOpens; ++i) {
    WriteTable(session, open * (Keys::kTables / kOpens) + i);
    Read(session, 2);
  }
  if (session.choices.load == Load::kFifo) ScanAll(session);
  if (session.choices.load == Load::kStrictCache && session.dice.OneIn(4)) Compact(session);
}

// A program that looks for objects of its own casts all the others too.
void CastWhatTheOptionsHold(Session& session) {
  const rocksdb::Options options = session.db->GetOptions();
  int listeners = 0;
  const auto is_users = [](const rocksdb::Customizable* object) {
    return dynamic_cast<const Listener*>(object) != nullptr;
  };
  for (const auto& listener : options.listeners) listeners += is_users(listener.get());
  for (const auto& factory : options.table_properties_collector_factories) {
    listeners += is_users(factory.get());
  }
  listeners += is_users(options.table_factory.get()) + is_users(options.memtable_factory.get());
  const auto* table = options.table_factory->GetOptions<rocksdb::BlockBasedTableOptions>();
  listeners += table && is_users(table->filter_policy.get());
  session.transcript.Say("the user's listeners, by dynamic_cast", std::to_string(listeners));
}

void Close(Session& session) {
  std::cerr << "gate-rejected " << session.RejectedByGate() << std::endl;
  if (session.snapshot) session.db->ReleaseSnapshot(session.snapshot);
  for (auto* handle : session.handles) session.db->DestroyColumnFamilyHandle(handle);
  session.transcript.Say("Close", session.db->Close());
}

template <typename Db>
void RunTransactions(Session session, const std::string& setting, const std::string& folder) {
  const Choices& choices = session.choices;
  Db* db = nullptr;
  session.transcript.Say("Open for transactions",
                         OpenUnderTest(setting, choices.options, folder, choices.Families(), &session.handles, &db));
  if (!db) return;
  session.db.reset(db);
  for (int i = 0; i < 4; ++i) RunTransaction(session, std::unique_ptr<rocksdb::Transaction>(db->BeginTransaction({})));
  Close(session);
}

rocksdb::ConfigOptions ConfigFor(const Choices& choices) {
  rocksdb::ConfigOptions config;
  config.env = choices.options.env;
  // An exact match fails on stock, which saves the values that it has put in place of defaults.
  config.sanity_level = rocksdb::ConfigOptions::kSanityLevelLooselyCompatible;
  return config;
}

void CheckSavedOptions(const Session& session, const std::string& folder) {
  const Choices& choices = session.choices;
  std::string name;
  rocksdb::GetLatestOptionsFileName(folder, choices.options.env, &name);
  session.transcript.OptionsFile(name);
  session.transcript.Say("CheckOptionsCompatibility",
                         rocksdb::CheckOptionsCompatibility(ConfigFor(choices), folder,
                                                            choices.options, choices.Families()));
}

// Opens the database as a program without Skipstone would, with the options that were saved.
void ReturnToStock(Session session, const std::string& folder) {
  unsetenv("SKIPSTONE");
  const rocksdb::Options& chosen = session.choices.options;
  rocksdb::DBOptions options;
  std::vector<rocksdb::ColumnFamilyDescriptor> families;
  rocksdb::Status status =
      rocksdb::LoadLatestOptions(ConfigFor(session.choices), folder, &options, &families);
  session.transcript.Say("LoadLatestOptions", status);
  if (!status.ok()) return;
  // RocksDB cannot make the user's own classes from their names.
  options.env = chosen.env;
  families[0].options.prefix_extractor = chosen.prefix_extractor;
  status = rocksdb::DB::Open(options, folder, families, &session.handles, Into(&session.db));
  session.transcript.Say("Open on stock", status);
  if (!status.ok()) return;
  Read(session, 3);
  Compact(session);
  Read(session, 5);
  ScanAll(session);
  Close(session);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) {
    std::cerr << "usage: twin SEED SETTING FOLDER" << std::endl;
    return 2;
  }
  const uint64_t seed = std::stoull(arguments[1]);
  const std::string setting = arguments[2], folder = arguments[3];
  Dice dice(seed);
  Choices choices(seed, dice);
  Keys keys(choices, dice);
  const Transcript transcript(folder);
  transcript.Say("choices", choices.description);
  if (choices.load == Load::kFifo) {
    // A quarter of a table is more than their properties vary by, and less than their filters take.
    const uint64_t table = StockTableSize(choices.options, folder + ".sst");
    choices.options.compaction_options_fifo.max_table_files_size =
        table * dice.Among({7, 10, Keys::kTables}) + table / 4;
  }

  for (int open = 0; open < kOpens; ++open) {
    if (open > 0) choices.Reconsider(dice);
    Session session{choices, dice, keys, transcript};
    const rocksdb::Status status = OpenUnderTest(setting, choices.options, folder,
                                                 choices.Families(), &session.handles, &session.db);
    transcript.Say("Open", status);
    if (!status.ok()) return 1;
    Read(session, 3);
    choices.load == Load::kMixed ? RunMixedLoad(session) : RunTableLoad(session, open);
    ReadWithBadArguments(session);
    // This saves the options again, from those that the open database holds.
    if (dice.OneIn(3)) {
      transcript.Say("SetOptions", session.db->SetOptions({{"max_write_buffer_number", "3"}}));
    }
    if (dice.OneIn(8)) CastWhatTheOptionsHold(session);
    Close(session);
    session.db.reset();
    CheckSavedOptions(session, folder);
    transcript.KindsOfFiles("after closing", MayHaveSidecars(choices.load));
  }

  if (choices.load == Load::kMixed) {
    const auto run =
        dice.OneIn(2) ? RunTransactions<rocksdb::TransactionDB> : RunTransactions<rocksdb::OptimisticTransactionDB>;
    run({choices, dice, keys, transcript}, setting, folder);
  }
  ReturnToStock({choices, dice, keys, transcript}, folder);
  // Only the preload library reads this.
  setenv("SKIPSTONE", setting.c_str(), 1);
  transcript.Say("DestroyDB", DestroyUnderTest(folder, choices.options, choices.Families()));
  transcript.KindsOfFiles("after DestroyDB", /*except_sidecars=*/false);
}
