#include "listener.h"

#include "policy.h"

namespace skipstone {

extern "C" {
// A negative level leaves the table's level as it is.
void skipstone_table_placed(Bytes path, Bytes family, int level);
void skipstone_registry_bypassed(const rust::Registry*, Bytes family);
}

namespace {

class TableListener final : public EventListener {
 public:
  explicit TableListener(Registry registry) : registry_(std::move(registry)) {}

  void OnTableFileCreated(const TableFileCreationInfo& info) override {
    if (info.status.ok() && info.table_properties.num_entries > 0 &&
        info.table_properties.filter_policy_name != kPolicyName) {
      skipstone_registry_bypassed(registry_.get(), BytesOf(info.cf_name));
    }
  }

  // A trivial move changes a table's level without opening it again.
  void OnCompactionCompleted(DB*, const CompactionJobInfo& info) override {
    if (!info.status.ok() || info.output_files.size() != info.output_file_infos.size()) return;
    for (size_t i = 0; i < info.output_files.size(); ++i) {
      skipstone_table_placed(BytesOf(info.output_files[i]), BytesOf(info.cf_name),
                             info.output_file_infos[i].level);
    }
  }

  // An ingested table does not record its column family.
  void OnExternalFileIngested(DB*, const ExternalFileIngestionInfo& info) override {
    skipstone_table_placed(BytesOf(info.internal_file_path), BytesOf(info.cf_name), -1);
  }

 private:
  const Registry registry_;
};

}  // namespace

std::shared_ptr<EventListener> NewTableListener(Registry registry) {
  return std::make_shared<TableListener>(std::move(registry));
}

}  // namespace skipstone
