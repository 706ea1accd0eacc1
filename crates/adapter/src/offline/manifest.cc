// Replays a database's MANIFEST with RocksDB's own parsers. It takes no lock, and needs none of the
// application's comparators.
#include "src/db/family.h"
#include "file/sequence_file_reader.h"
#include "src/versions/differences.h"

namespace skipstone {

namespace {

struct FirstCorruption final : CorruptionReporter {
  void Report(const Status& cause) override {
    if (status.ok()) status = cause;
  }
  Status status;
};

void Forward(const VersionEdit& edit, const Sink<Edit>* sink) {
  std::vector<uint64_t> removed;
  for (const auto& [level, number] : edit.GetDeletedFiles()) removed.push_back(number);
  std::vector<ListedTable> added;
  for (const auto& [level, file] : edit.GetNewFiles()) added.push_back(Listed(file, level));
  const Edit plain{BytesOf(edit.GetColumnFamilyName()),
                   BytesOf(edit.GetComparatorName()),
                   removed.data(),
                   removed.size(),
                   added.data(),
                   added.size(),
                   edit.GetColumnFamily(),
                   edit.IsColumnFamilyAdd(),
                   edit.IsColumnFamilyDrop(),
                   edit.GetPersistUserDefinedTimestamps()};
  Give(sink, plain);
}

Status Replay(const std::string& folder, const Sink<Edit>* sink, bool* cut_short) {
  const std::shared_ptr<FileSystem> fs = FileSystem::Default();
  std::string path;
  uint64_t number;
  Status status = FindManifest(folder, fs.get(), &path, &number);
  std::unique_ptr<SequentialFileReader> file;
  if (status.ok()) status = SequentialFileReader::Create(fs, path, {}, &file, nullptr, nullptr);
  if (!status.ok()) return status;

  FirstCorruption corruption;
  log::Reader reader(nullptr, std::move(file), &corruption, /*checksum=*/true, 0);
  Slice record;
  std::string scratch;
  std::vector<VersionEdit> group;
  bool complete = false;
  uint64_t whole_bytes = 0;
  // As in RocksDB, a record or an atomic group that is still being written does not count.
  while (reader.ReadRecord(&record, &scratch) && corruption.status.ok()) {
    VersionEdit& edit = group.emplace_back();
    status = edit.DecodeFrom(record);
    if (!status.ok()) return status;
    complete |= edit.HasNextFile();
    if (edit.IsInAtomicGroup() && edit.GetRemainingEntries() > 0) continue;
    for (const VersionEdit& member : group) Forward(member, sink);
    group.clear();
    whole_bytes = reader.LastRecordEnd();
  }
  if (!corruption.status.ok()) return Status::Corruption(path, corruption.status.ToString());
  *cut_short = reader.GetReadOffset() > whole_bytes;
  return complete ? status : Status::Corruption(path, "it is empty or cut short");
}

}  // namespace

extern "C" bool sk_replay_manifest(Bytes folder, const Sink<Edit>* sink, Text* error) noexcept {
  bool cut_short = false;
  Attempt(error, [&] { return Replay(SliceOf(folder).ToString(), sink, &cut_short); });
  return cut_short;
}

}  // namespace skipstone
