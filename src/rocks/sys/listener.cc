// Passes on RocksDB's events. RocksDB calls each of these without its mutex.
#include "bridge.h"
#include "db/column_family.h"
#include "file/filename.h"
#include "policy.h"
#include "rocksdb/listener.h"

namespace skipstone {
namespace {

class Listener final : public EventListener {
 public:
  explicit Listener(SharedInstallation installation) : installation_(std::move(installation)) {}

  void OnTableFileCreated(const TableFileCreationInfo& info) override {
    if (info.status.ok() && info.table_properties.num_entries > 0 &&
        info.table_properties.filter_policy_name != kPolicyName) {
      skipstone_policy_bypassed(installation_.get(), BytesOf(info.cf_name));
    }
  }

  void OnMemTableSealed(const MemTableInfo&) override {
    skipstone_memtable_sealed(installation_.get());
  }

  void OnFlushCompleted(DB*, const FlushJobInfo&) override {
    skipstone_version_changed(installation_.get());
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
  void Placed(const std::string& path, const std::string& family, int level) const {
    skipstone_table_placed(installation_.get(), BytesOf(path), TableFileNameToNumber(path),
                           BytesOf(family), level);
  }

  const SharedInstallation installation_;
};

}  // namespace

extern "C" void sk_listen(Options* options, const Installation* owned) noexcept {
  options->listeners.push_back(std::make_shared<Listener>(Adopt(owned)));
}

}  // namespace skipstone
