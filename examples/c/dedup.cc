// Takes each event once, in transactions. Only the open differs from a program on stock RocksDB.
//
//   c++ -std=c++20 dedup.cc $(pkg-config --cflags --libs skipstone) && ./a.out /tmp/dedup
#include <skipstone.h>

#include <iostream>

static void Check(const rocksdb::Status& status) {
  if (status.ok()) return;
  std::cerr << status.ToString() << '\n';
  std::exit(1);
}

int main(int count, char** arguments) {
  if (count != 2) Check(rocksdb::Status::InvalidArgument("usage: dedup FOLDER"));
  rocksdb::Options options;
  options.create_if_missing = true;
  rocksdb::TransactionDB* opened = nullptr;
  Check(skipstone::Open("auto:10", options, rocksdb::TransactionDBOptions(), arguments[1], &opened));
  const std::unique_ptr<rocksdb::TransactionDB> db(opened);

  int repeats = 0;
  for (int i = 0; i < 10000; ++i) {
    const std::unique_ptr<rocksdb::Transaction> transaction(db->BeginTransaction({}));
    const std::string event = "event" + std::to_string(i % 9900);
    std::string value;
    const rocksdb::Status seen = transaction->GetForUpdate({}, event, &value);
    Check(seen.IsNotFound() ? transaction->Put(event, "") : seen);
    Check(transaction->Commit());
    repeats += seen.ok();
  }
  uint64_t rejected = 0;
  db->GetIntProperty("skipstone.gate-rejected", &rejected);
  std::cout << "repeats: " << repeats << "\nanswered by the gate: " << rejected << '\n';
}
