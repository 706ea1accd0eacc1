#include "opening.h"

#include "layer.h"
#include "listener.h"

namespace skipstone {
namespace {

void Refuse(void* status, bool bad_argument, Bytes reason) noexcept {
  const std::string text = "Skipstone: " + SliceOf(reason).ToString();
  *static_cast<Status*>(status) =
      bad_argument ? Status::InvalidArgument(text) : Status::NotSupported(text);
}

// RocksDB's opens call each other, and a preloaded program may have a Skipstone of its own.
bool IsTakenCareOf(const DBOptions& options) {
  return std::ranges::any_of(options.listeners, [](const auto& listener) {
    return listener && listener->IsInstanceOf(kTakenCareOf);
  });
}

}  // namespace

bool Opening::LibraryPasses(Status* refusal) const {
  return skipstone_host_check(preloaded, Refuse, refusal);
}

Status Opening::Each(const DBOptions& options, const Families& families, OpenEach open,
                     const Handles* handles) const {
  Status refusal;
  if (!LibraryPasses(&refusal) || (preloaded && IsTakenCareOf(options))) {
    return refusal.ok() ? open(options, families) : refusal;
  }
  Options database(options, ColumnFamilyOptions());
  Families prepared = families;
  std::vector<HostFamily> places;
  for (auto& family : prepared) places.push_back({BytesOf(family.name), &family.options});
  Layer* layer = skipstone_host_prepare(BytesOf(setting ? setting : ""), preloaded, &database,
                                        places.data(), places.size(), Refuse, &refusal);
  if (!layer) return refusal.ok() ? open(options, families) : refusal;

  const Status status = open(database, prepared);
  if (status.ok() && !handles->empty()) {
    const DBImpl* db = static_cast<const ColumnFamilyHandleImpl*>(handles->front())->db();
    skipstone_host_opened(layer->installation.get(), preloaded, BytesOf(db->GetName()), layer,
                          handles->data(), handles->size());
  }
  return status;
}

Status Opening::One(const Options& options, OpenOne open, Borrowed<DB*> db) const {
  Status refusal;
  if (!LibraryPasses(&refusal)) return refusal.ok() ? open(options) : refusal;
  Handles handles;
  const auto open_default = [&](const DBOptions& database, const Families& families) {
    const Status status = open(Options(database, families.front().options));
    if (status.ok()) handles = {db()->DefaultColumnFamily()};
    return status;
  };
  return Each(options, {{kDefaultColumnFamilyName, options}}, open_default, &handles);
}

extern "C" const PreloadCalls skipstone_preload_calls{&Opening::One, &Opening::Each};

}  // namespace skipstone
