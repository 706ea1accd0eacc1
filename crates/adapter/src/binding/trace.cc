// Reads a file that DB::StartTrace wrote, with RocksDB's own reader.
#include "rocksdb/trace_reader_writer.h"
#include "rocksdb/trace_record.h"
#include "src/ffi/bridge.h"
#include "trace_replay/trace_replay.h"
#include "util/coding.h"

namespace skipstone {
namespace {

// Passes on the keys that a batch puts. It stops at a record of a kind that is not listed here.
struct PutForwarder final : WriteBatch::Handler {
  explicit PutForwarder(const Sink<TracedKey>* to) : sink(to) {}

  Status PutCF(uint32_t family, const Slice& key, const Slice&) override {
    Give(sink, {BytesOf(key), BytesOf(Slice()), BytesOf(Slice()), family, TracedKind::Put});
    return Status::OK();
  }
  Status DeleteCF(uint32_t, const Slice&) override { return Status::OK(); }
  Status SingleDeleteCF(uint32_t, const Slice&) override { return Status::OK(); }
  Status MergeCF(uint32_t, const Slice&, const Slice&) override { return Status::OK(); }
  Status MarkNoop(bool) override { return Status::OK(); }

  const Sink<TracedKey>* const sink;
};

// Returns whether the sink wants more.
bool ForwardRecord(const TraceRecord& record, const Sink<TracedKey>* sink) {
  const Bytes none = BytesOf(Slice());
  const TraceType type = record.GetTraceType();
  if (type == kTraceGet) {
    const auto& get = static_cast<const GetQueryTraceRecord&>(record);
    return Give(sink, {BytesOf(get.GetKey()), none, none, get.GetColumnFamilyID(), TracedKind::Get});
  }
  if (type == kTraceMultiGet) {
    const auto& batch = static_cast<const MultiGetQueryTraceRecord&>(record);
    const std::vector<uint32_t> families = batch.GetColumnFamilyIDs();
    const std::vector<Slice> keys = batch.GetKeys();
    for (size_t i = 0; i < std::min(keys.size(), families.size()); ++i) {
      const TracedKind kind = i == 0 ? TracedKind::FirstOfBatch : TracedKind::NextOfBatch;
      if (!Give(sink, {BytesOf(keys[i]), none, none, families[i], kind})) return false;
    }
    return true;
  }
  if (type == kTraceIteratorSeek || type == kTraceIteratorSeekForPrev) {
    const auto& seek = static_cast<const IteratorSeekQueryTraceRecord&>(record);
    return Give(sink, {BytesOf(seek.GetKey()), BytesOf(seek.GetLowerBound()), BytesOf(seek.GetUpperBound()),
                       seek.GetColumnFamilyID(),
                       type == kTraceIteratorSeek ? TracedKind::Seek : TracedKind::SeekForPrev});
  }
  PutForwarder puts(sink);
  const Slice batch = static_cast<const WriteQueryTraceRecord&>(record).GetWriteBatchRep();
  WriteBatch(batch.ToString()).Iterate(&puts).PermitUncheckedError();
  return true;
}

// RocksDB makes as many keys as a MultiGet's record says, whatever the record's length. The count follows a
// word of flags, and each key takes at least four bytes.
bool ClaimsTooManyKeys(const Trace& trace) {
  const std::string& payload = trace.payload;
  return trace.type == kTraceMultiGet && payload.size() >= 12 && DecodeFixed32(&payload[8]) > payload.size() / 4;
}

Status ReadTrace(const std::string& path, const Sink<TracedKey>* sink, bool* cut_short) {
  std::unique_ptr<TraceReader> reader;
  Status status = NewFileTraceReader(Env::Default(), EnvOptions(), path, &reader);
  std::string encoded;
  Trace trace;
  int version = 0, rocksdb_version = 0;
  if (status.ok()) status = reader->Read(&encoded);
  if (status.ok()) status = TracerHelper::DecodeHeader(encoded, &trace);
  if (status.ok()) status = TracerHelper::ParseTraceHeader(trace, &version, &rocksdb_version);
  while (status.ok()) {
    // A trace that is still being written has no end record, and may stop inside another.
    const Status read = reader->Read(&encoded);
    *cut_short = read.IsCorruption();
    if (read.IsIncomplete() || *cut_short) break;
    status = read.ok() ? TracerHelper::DecodeTrace(encoded, &trace) : read;
    if (!status.ok() || trace.type == kTraceEnd) break;
    if (ClaimsTooManyKeys(trace)) return Status::Corruption("a MultiGet has more keys than bytes");
    std::unique_ptr<TraceRecord> record;
    status = TracerHelper::DecodeTraceRecord(&trace, version, &record);
    if (status.ok() && !ForwardRecord(*record, sink)) break;
  }
  return status;
}

}  // namespace

extern "C" bool sk_read_trace(Bytes path, const Sink<TracedKey>* sink, Text* error) noexcept {
  bool cut_short = false;
  Attempt(error, [&] { return ReadTrace(SliceOf(path).ToString(), sink, &cut_short); });
  return cut_short;
}

}  // namespace skipstone
