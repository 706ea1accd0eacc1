// Replays a database's MANIFEST with RocksDB's own parsers. It takes no lock, and needs none of the
// application's comparators.
#include "bridge.h"
#include "db/log_reader.h"
#include "db/manifest_ops.h"
#include "db/version_edit.h"
#include "file/sequence_file_reader.h"

namespace skipstone {

// Mirrors `AddedTable` in manifest.rs.
struct AddedTable {
  uint64_t number;
  Bytes smallest, largest;
  uint32_t level;
};

// Mirrors `Edit` in manifest.rs.
struct Edit {
  Bytes new_family, comparator;
  const uint64_t* removed;
  size_t removed_count;
  const AddedTable* added;
  size_t added_count;
  uint32_t family;
  bool adds_family, drops_family, keeps_timestamps;
};

using EditSink = void (*)(void* state, const Edit*);

namespace {

struct FirstCorruption final : log::Reader::Reporter {
  void Corruption(size_t, const Status& cause, uint64_t) override {
    if (status.ok()) status = cause;
  }
  Status status;
};

void Forward(const VersionEdit& edit, EditSink sink, void* state) {
  std::vector<uint64_t> removed;
  for (const auto& [level, number] : edit.GetDeletedFiles()) removed.push_back(number);
  std::vector<AddedTable> added;
  for (const auto& [level, file] : edit.GetNewFiles()) {
    added.push_back({file.fd.GetNumber(), BytesOf(file.smallest.user_key()),
                     BytesOf(file.largest.user_key()), static_cast<uint32_t>(level)});
  }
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
  sink(state, &plain);
}

Status Replay(const std::string& folder, EditSink sink, void* state) {
  const std::shared_ptr<FileSystem> fs = FileSystem::Default();
  std::string path;
  uint64_t number;
  Status status = GetCurrentManifestPath(folder, fs.get(), /*is_retry=*/false, &path, &number);
  std::unique_ptr<SequentialFileReader> file;
  if (status.ok()) status = SequentialFileReader::Create(fs, path, {}, &file, nullptr, nullptr);
  if (!status.ok()) return status;

  FirstCorruption corruption;
  log::Reader reader(nullptr, std::move(file), &corruption, /*checksum=*/true, 0);
  Slice record;
  std::string scratch;
  std::vector<VersionEdit> group;
  bool complete = false;
  // As in RocksDB, a record or an atomic group that is still being written does not count.
  while (reader.ReadRecord(&record, &scratch) && corruption.status.ok()) {
    VersionEdit& edit = group.emplace_back();
    status = edit.DecodeFrom(record);
    if (!status.ok()) return status;
    complete |= edit.HasNextFile();
    if (edit.IsInAtomicGroup() && edit.GetRemainingEntries() > 0) continue;
    for (const VersionEdit& member : group) Forward(member, sink, state);
    group.clear();
  }
  if (!corruption.status.ok()) return Status::Corruption(path, corruption.status.ToString());
  return complete ? status : Status::Corruption(path, "it is empty or cut short");
}

}  // namespace

extern "C" bool sk_replay_manifest(Bytes folder, EditSink sink, void* state,
                                   rust::Text* error) noexcept {
  return Attempt(error, [&] { return Replay(SliceOf(folder).ToString(), sink, state); });
}

}  // namespace skipstone
