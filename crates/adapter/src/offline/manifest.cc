// Replays a database's MANIFEST with RocksDB's own parsers. It takes no lock, and needs none of the
// application's comparators.
#include <span>

#include "src/db/family.h"
#include "db/log_writer.h"
#include "file/sequence_file_reader.h"
#include "file/writable_file_writer.h"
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

// Calls `visit` with each edit that counts, and the record that it was decoded from.
template <typename Visit>
Status Replay(const std::string& folder, bool* cut_short, Visit visit) {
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
  std::vector<std::pair<VersionEdit, std::string>> group;
  bool complete = false;
  uint64_t whole_bytes = 0;
  // As in RocksDB, a record or an atomic group that is still being written does not count.
  while (reader.ReadRecord(&record, &scratch) && corruption.status.ok()) {
    VersionEdit& edit = group.emplace_back(VersionEdit(), record.ToString()).first;
    status = edit.DecodeFrom(record);
    if (!status.ok()) return status;
    complete |= edit.HasNextFile();
    if (edit.IsInAtomicGroup() && edit.GetRemainingEntries() > 0) continue;
    for (const auto& [member, bytes] : group) visit(member, bytes);
    group.clear();
    whole_bytes = reader.LastRecordEnd();
  }
  if (!corruption.status.ok()) return Status::Corruption(path, corruption.status.ToString());
  *cut_short = reader.GetReadOffset() > whole_bytes;
  return complete ? status : Status::Corruption(path, "it is empty or cut short");
}

Status WriteWithout(const std::string& folder, const std::string& path, std::span<const TablePlace> tables) {
  std::unique_ptr<WritableFileWriter> file;
  Status status = WritableFileWriter::Create(FileSystem::Default(), path, {}, &file, nullptr);
  if (!status.ok()) return status;
  log::Writer writer(std::move(file), 0, /*recycle_log_files=*/false);
  const auto append = [&](const VersionEdit&, const std::string& record) {
    if (status.ok()) status = writer.AddRecord(WriteOptions(), record);
  };
  bool cut_short;
  if (const Status replayed = Replay(folder, &cut_short, append); !replayed.ok()) return replayed;
  std::vector<VersionEdit> edits(1);
  // A copy need not have the logs that the original tracks, and a read-only open crashes if it is told not to
  // check for them.
  edits[0].DeleteWalsBefore(kFileNumberMask);
  for (const TablePlace& table : tables) {
    edits.emplace_back().SetColumnFamily(table.family);
    edits.back().DeleteFile(table.level, table.number);
  }
  for (const VersionEdit& edit : edits) {
    std::string record;
    edit.EncodeTo(&record);
    append(edit, record);
  }
  return status;
}

}  // namespace

extern "C" {

bool sk_replay_manifest(Bytes folder, const Sink<Edit>* sink, Text* error) noexcept {
  bool cut_short = false;
  const auto forward = [&](const VersionEdit& edit, const std::string&) { Forward(edit, sink); };
  Attempt(error, [&] { return Replay(SliceOf(folder).ToString(), &cut_short, forward); });
  return cut_short;
}

void sk_write_manifest_without(Bytes folder, Bytes file, const TablePlace* tables, size_t count,
                               Text* error) noexcept {
  Attempt(error, [&] { return WriteWithout(SliceOf(folder).ToString(), SliceOf(file).ToString(), {tables, count}); });
}

}  // extern "C"
}  // namespace skipstone
