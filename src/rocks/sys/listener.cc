// Passes on RocksDB's events. RocksDB calls each of these without its mutex.
#include "listener.h"

#include "db/db_impl/db_impl.h"
#include "file/filename.h"
#include "policy.h"

namespace skipstone {
namespace {

// A name would go into the OPTIONS file. So ours is empty, and known by its address.
char own_name[] = "";

class Listener final : public EventListener {
 public:
  Listener(SharedInstallation installation, bool gated)
      : installation_(std::move(installation)), gated_(gated), in_doubt_(!gated) {}

  const char* Name() const override { return own_name; }

  bool IsInstanceOf(const std::string& name) const override {
    return name == (gated_ ? kOfOneDatabase : kTakenCareOf);
  }

  // A database that only reads sends no other event. Its reads are watched until it is known whether
  // any of its column families has the table factory. Such a one says so before it reads a table.
  bool ShouldBeNotifiedOnFileIO() override { return in_doubt_; }

  void OnFileReadFinish(const FileOperationInfo& info) override {
    if (in_doubt_ && info.path.ends_with(".sst") && in_doubt_.exchange(false)) {
      warned_ = true;
      skipstone_factory_bypassed(installation_.get(), true);
    }
  }

  void NoteFactoryInUse() {
    if (in_doubt_) in_doubt_ = false;
    if (warned_ && warned_.exchange(false)) skipstone_factory_bypassed(installation_.get(), false);
  }

  void OnTableFileCreated(const TableFileCreationInfo& info) override {
    if (!info.status.ok() || info.table_properties.num_entries == 0) return;
    skipstone_table_written(installation_.get(), BytesOf(info.cf_name),
                            info.table_properties.filter_policy_name == kPolicyName);
  }

  void OnMemTableSealed(const MemTableInfo&) override {
    skipstone_memtable_sealed(installation_.get());
  }

  void OnFlushCompleted(DB* db, const FlushJobInfo&) override {
    skipstone_version_changed(installation_.get());
    skipstone_check_family_names(installation_.get(), HasFamily, db->GetRootDB());
  }

  // A trivial move changes a table's level without opening it again.
  void OnCompactionCompleted(DB*, const CompactionJobInfo& info) override {
    skipstone_version_changed(installation_.get());
    if (!info.status.ok() || info.output_files.size() != info.output_file_infos.size()) return;
    for (size_t i = 0; i < info.output_files.size(); ++i) {
      Placed(info.output_files[i], info.cf_name, info.output_file_infos[i].level);
    }
  }

  // An ingested table does not record its column family.
  void OnExternalFileIngested(DB*, const ExternalFileIngestionInfo& info) override {
    skipstone_version_changed(installation_.get());
    Placed(info.internal_file_path, info.cf_name, -1);
  }

  // A dropped column family can be read until its handle goes, and its tables are deleted then.
  void OnColumnFamilyHandleDeletionStarted(ColumnFamilyHandle* handle) override {
    const ColumnFamilyData* family = sk_family_of(handle);
    if (family->IsDropped()) skipstone_family_dropped(installation_.get(), family);
  }

 private:
  static bool HasFamily(void* root, Bytes name) noexcept {
    auto* db = static_cast<DBImpl*>(root);
    const InstrumentedMutexLock lock(db->mutex());
    return db->GetVersionSet()->GetColumnFamilySet()->GetColumnFamily(SliceOf(name).ToString());
  }

  void Placed(const std::string& path, const std::string& family, int level) const {
    skipstone_table_placed(installation_.get(), BytesOf(path), TableFileNameToNumber(path),
                           BytesOf(family), level);
  }

  const SharedInstallation installation_;
  const bool gated_;
  std::atomic<bool> in_doubt_, warned_ = false;
};

}  // namespace

void NoteFactoryInUse(const std::vector<std::shared_ptr<EventListener>>& listeners) {
  for (const auto& listener : listeners) {
    if (listener->Name() != own_name) continue;
    static_cast<Listener&>(*listener).NoteFactoryInUse();
  }
}

extern "C" void sk_listen(Options* options, const Installation* owned, bool gated) noexcept {
  // The options may have come from another database's GetOptions.
  std::erase_if(options->listeners, [](const auto& listener) {
    return listener && listener->IsInstanceOf(kOfOneDatabase);
  });
  options->listeners.push_back(std::make_shared<Listener>(Adopt(owned), gated));
}

}  // namespace skipstone
