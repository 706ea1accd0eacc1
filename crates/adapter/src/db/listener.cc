// Passes on RocksDB's events. RocksDB calls each of these without its mutex, but for OnFileReadFinish.
#include "src/db/listener.h"

#include "db/db_impl/db_impl.h"
#include "file/filename.h"
#include "src/db/interceptor.h"
#include "src/options/options.h"

namespace skipstone {
namespace {

class Listener final : public FactoryWatcher {
 public:
  Listener(SharedInstallation installation, bool gated)
      : installation_(std::move(installation)), gated_(gated), factory_unseen_(!gated) {}

  bool IsInstanceOf(const std::string& kind) const override {
    if (kind == kAlreadyInstalled) return !gated_ || skipstone_is_opening(installation_.get());
    return kind == kOfOneDatabase && gated_;
  }

  const void* GetOptionsPtr(const std::string& kind) const override {
    return kind == kInstallation ? installation_.get() : FactoryWatcher::GetOptionsPtr(kind);
  }

  // A database that only reads sends no other event. Its reads are watched until it is known whether
  // any of its column families has the table factory. Such a one says so before it reads a table.
  bool ShouldBeNotifiedOnFileIO() override { return factory_unseen_; }

  void OnFileReadFinish(const FileOperationInfo& info) override {
    if (factory_unseen_ && (info.path.ends_with(".sst") || info.path.ends_with(".ldb")) &&
        factory_unseen_.exchange(false)) {
      warned_ = true;
      skipstone_factory_bypassed(installation_.get(), true);
    }
  }

  void OnFactoryInUse() override {
    if (factory_unseen_) factory_unseen_ = false;
    if (warned_ && warned_.exchange(false)) skipstone_factory_bypassed(installation_.get(), false);
  }

  void OnFlushBegin(DB* db, const FlushJobInfo& info) override {
    const bool ours = HasOurFactory(static_cast<DBImpl*>(db->GetRootDB()), info.cf_id);
    skipstone_table_written(installation_.get(), BytesOf(info.cf_name), ours);
  }

  void OnMemTableSealed(const MemTableInfo& info) override {
    skipstone_memtable_sealed(installation_.get(), BytesOf(info.cf_name));
  }

  void OnFlushCompleted(DB* db, const FlushJobInfo& info) override {
    skipstone_version_changed(installation_.get(), BytesOf(info.cf_name));
    skipstone_check_family_names(installation_.get(), HasFamily, db->GetRootDB());
    UpdateLog(db);
  }

  // A trivial move changes a table's level without opening it again.
  void OnCompactionCompleted(DB* db, const CompactionJobInfo& info) override {
    UpdateLog(db);
    skipstone_version_changed(installation_.get(), BytesOf(info.cf_name));
    if (!info.status.ok() || info.output_files.size() != info.output_file_infos.size()) return;
    for (size_t i = 0; i < info.output_files.size(); ++i) {
      Placed(info.output_files[i], info.cf_name, info.output_file_infos[i].level);
    }
  }

  // An ingested table does not record its column family.
  void OnExternalFileIngested(DB*, const ExternalFileIngestionInfo& info) override {
    skipstone_version_changed(installation_.get(), BytesOf(info.cf_name));
    Placed(info.internal_file_path, info.cf_name, -1);
  }

  // A dropped column family can be read until its handle goes, and its tables are deleted then.
  void OnColumnFamilyHandleDeletionStarted(ColumnFamilyHandle* handle) override {
    const ColumnFamilyData* family = FamilyOf(handle);
    if (family->IsDropped()) skipstone_family_dropped(installation_.get(), family);
  }

 private:
  static bool HasOurFactory(DBImpl* db, uint32_t id) {
    const InstrumentedMutexLock lock(db->mutex());
    ColumnFamilyData* family = db->GetVersionSet()->GetColumnFamilySet()->GetColumnFamily(id);
    return !family ||
           family->GetSuperVersion()->mutable_cf_options.table_factory->IsInstanceOf(kOurFactory);
  }

  static bool HasFamily(void* root, Bytes family) noexcept {
    auto* db = static_cast<DBImpl*>(root);
    const InstrumentedMutexLock lock(db->mutex());
    return db->GetVersionSet()->GetColumnFamilySet()->GetColumnFamily(SliceOf(family).ToString());
  }

  // With a gate, a thread of Skipstone's does this.
  void UpdateLog(DB* db) const {
    if (std::string session; !gated_ && db->GetDbSessionId(session).ok()) {
      skipstone_update_log(installation_.get(), static_cast<DBImpl*>(db->GetRootDB()), BytesOf(session));
    }
  }

  void Placed(const std::string& path, const std::string& family, int level) const {
    skipstone_table_placed(installation_.get(), BytesOf(path), TableFileNameToNumber(path),
                           BytesOf(family), level);
  }

  const SharedInstallation installation_;
  const bool gated_;
  std::atomic<bool> factory_unseen_, warned_ = false;
};

}  // namespace

void RemoveOtherDatabasesListener(DBOptions* options) {
  std::erase_if(options->listeners, [](const auto& listener) {
    return listener && listener->IsInstanceOf(kOfOneDatabase);
  });
}

void AddListener(DBOptions* options, SharedInstallation installation, bool gated) {
  options->listeners.push_back(std::make_shared<Listener>(std::move(installation), gated));
}

}  // namespace skipstone
