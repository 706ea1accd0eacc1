// Tells the gate when to catch up. Its answers stay right without these calls, since it stands
// aside whenever it is behind; they only keep those moments short.
#include "bridge.h"
#include "rocksdb/listener.h"
#include "rocksdb/options.h"

namespace skipstone {

extern "C" {
void skipstone_gate_catch_up(const rust::Gate*, bool on_write_path);
void skipstone_gate_forget(const rust::Gate*, const ColumnFamilyHandle*);
void skipstone_gate_release(const rust::Gate*);
}

namespace {

// RocksDB calls each of these without its mutex.
class GateListener final : public EventListener {
 public:
  explicit GateListener(const rust::Gate* gate) : gate_(gate) {}
  ~GateListener() override { skipstone_gate_release(gate_); }

  void OnMemTableSealed(const MemTableInfo&) override { skipstone_gate_catch_up(gate_, true); }
  void OnFlushCompleted(DB*, const FlushJobInfo&) override {
    skipstone_gate_catch_up(gate_, false);
  }
  void OnCompactionCompleted(DB*, const CompactionJobInfo&) override {
    skipstone_gate_catch_up(gate_, false);
  }
  void OnExternalFileIngested(DB*, const ExternalFileIngestionInfo&) override {
    skipstone_gate_catch_up(gate_, false);
  }

  // The one call that safety rests on: the gate must let go of a handle before it is freed.
  void OnColumnFamilyHandleDeletionStarted(ColumnFamilyHandle* handle) override {
    skipstone_gate_forget(gate_, handle);
  }

 private:
  const rust::Gate* const gate_;
};

}  // namespace

// Takes over the reference to the gate.
extern "C" void sk_listen_for_gate(Options* options, const rust::Gate* gate) noexcept {
  options->listeners.push_back(std::make_shared<GateListener>(gate));
}

}  // namespace skipstone
