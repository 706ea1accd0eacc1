// Takes the options that start with "skipstone." out of SetOptions and SetDBOptions.
#include "src/db/interceptor.h"
#include "src/versions/differences.h"

namespace skipstone {
namespace {

constexpr Virtual<SetOptionsCall> kSetOptions(&DBImpl::SetOptions);
constexpr Virtual<Status(const OptionChanges&)> kSetDBOptions(&DBImpl::SetDBOptions);

// The options of one call, apart from RocksDB's.
class OurOptions {
 public:
  // Keeps ours, and returns the rest.
  OptionChanges Take(const OptionChanges& changes) {
    OptionChanges rest;
    for (const auto& [name, value] : changes) {
      if (name.starts_with("skipstone.")) {
        options_.push_back({BytesOf(name), BytesOf(value)});
      } else {
        rest.emplace(name, value);
      }
    }
    return rest;
  }

  // The order of a map decides which of two bad options RocksDB names, so one with none of ours goes on as it is.
  template <typename Changes>
  const Changes& RestOr(const Changes& rest, const Changes& all) const {
    return options_.empty() ? all : rest;
  }

  // `set_rest` makes RocksDB's part of the call. Nothing is changed unless both parts are accepted.
  template <typename SetRest>
  Status Apply(DBImpl* db, bool has_rest, SetRest set_rest) const {
    std::string refusal;
    if (!skipstone_check_controls(options_.data(), options_.size(), &refusal)) {
      return Status::InvalidArgument("Skipstone: " + refusal);
    }
    Status status;
    if (has_rest || options_.empty()) {
      status = set_rest();
      // RocksDB sends no event for the new SuperVersion.
      skipstone_versions_changed(InstallationOf(db));
    }
    if (status.ok()) skipstone_apply_controls(InstallationOf(db), options_.data(), options_.size());
    return status;
  }

 private:
  std::vector<NamedValue> options_;
};

Status SetDBOptions(DBImpl* db, const OptionChanges& changes) {
  OurOptions ours;
  const OptionChanges rest = ours.Take(changes);
  return ours.Apply(db, !rest.empty(), [&] { return kSetDBOptions.Original(db, ours.RestOr(rest, changes)); });
}

#if SKIPSTONE_SINCE(11, 1)
Status SetOptions(DBImpl* db, const std::unordered_map<ColumnFamilyHandle*, OptionChanges>& families) {
  OurOptions ours;
  std::unordered_map<ColumnFamilyHandle*, OptionChanges> rest;
  for (const auto& [family, changes] : families) {
    OptionChanges others = ours.Take(changes);
    if (!others.empty() || changes.empty()) rest.emplace(family, std::move(others));
  }
  return ours.Apply(db, !rest.empty(), [&] { return kSetOptions.Original(db, ours.RestOr(rest, families)); });
}
#else
Status SetOptions(DBImpl* db, ColumnFamilyHandle* family, const OptionChanges& changes) {
  OurOptions ours;
  const OptionChanges rest = ours.Take(changes);
  return ours.Apply(db, !rest.empty(), [&] { return kSetOptions.Original(db, family, ours.RestOr(rest, changes)); });
}
#endif

}  // namespace

void OverrideControls(VirtualTable& table) {
  kSetOptions.Override(table, SetOptions);
  kSetDBOptions.Override(table, SetDBOptions);
}

}  // namespace skipstone
