// Shows a new table's keys to Rust on their way in, for the sidecars that go beside it.
#include "table_builder.h"

#include "file/writable_file_writer.h"
#include "table_file.h"
#include "versions.h"

namespace skipstone {
namespace {

// Every virtual of TableBuilder is forwarded.
class SidecarsBuilder final : public ForwardingBuilder<SidecarsBuilder> {
 public:
  SidecarsBuilder(TableBuilder* inner, NewSidecars* sidecars, const TableBuilderOptions& options,
                  std::string path)
      : inner_(inner),
        sidecars_(sidecars, skipstone_sidecars_free),
        extractor_(options.moptions.prefix_extractor),
        path_(std::move(path)),
        table_({options.ioptions.fs, {}, *options.internal_comparator.user_comparator(), nullptr}) {}

  TableBuilder& inner() const { return *inner_; }

  void Add(const Slice& key, const Slice& value) override {
    if (ExtractValueType(key) != kTypeRangeDeletion) {
      const Slice bare = ExtractUserKeyAndStripTimestamp(key, table_.source.timestamp_size);
      skipstone_sidecars_add(sidecars_.get(), BytesOf(bare), extractor_.get());
    }
    inner_->Add(key, value);
  }

  // The sidecars are there before RocksDB first opens the table.
  Status Finish() override {
    const Status status = inner_->Finish();
    if (!status.ok()) return status;
    table_.size = inner_->FileSize();
    table_.properties = std::make_shared<TableProperties>(inner_->GetTableProperties());
    skipstone_sidecars_write(sidecars_.get(), BytesOf(path_), &table_);
    return status;
  }

  void Abandon() override { inner_->Abandon(); }
  Status status() const override { return inner_->status(); }
  IOStatus io_status() const override { return inner_->io_status(); }
  uint64_t NumEntries() const override { return inner_->NumEntries(); }
  bool IsEmpty() const override { return inner_->IsEmpty(); }
  uint64_t PreCompressionSize() const override { return inner_->PreCompressionSize(); }
  uint64_t FileSize() const override { return inner_->FileSize(); }
  uint64_t EstimatedFileSize() const override { return inner_->EstimatedFileSize(); }
  uint64_t GetTailSize() const override { return inner_->GetTailSize(); }
  bool NeedCompact() const override { return inner_->NeedCompact(); }
  TableProperties GetTableProperties() const override { return inner_->GetTableProperties(); }
  std::string GetFileChecksum() const override { return inner_->GetFileChecksum(); }
  const char* GetFileChecksumFuncName() const override { return inner_->GetFileChecksumFuncName(); }
  void SetSeqnoTimeTableProperties(const SeqnoToTimeMapping& times, uint64_t oldest) override {
    inner_->SetSeqnoTimeTableProperties(times, oldest);
  }

 private:
  const std::unique_ptr<TableBuilder> inner_;
  const std::unique_ptr<NewSidecars, void (*)(NewSidecars*)> sidecars_;
  const SharedExtractor extractor_;
  const std::string path_;
  TableFile table_;
};

}  // namespace

TableBuilder* WithSidecars(TableBuilder* inner, const Installation* installation,
                           const TableBuilderOptions& options, const WritableFileWriter& file) {
  // A file for ingestion would leave its sidecars behind.
  if (options.level_at_creation < 0) return inner;
  BuildContext context{};
  context.family = BytesOf(options.column_family_name);
  context.level = options.level_at_creation;
  context.flush = options.reason != TableFileCreationReason::kCompaction;
  context.bottommost = options.is_bottommost;
  const bool in_byte_order = sk_order_is_bytewise(options.internal_comparator.user_comparator());
  NewSidecars* sidecars = skipstone_sidecars_new(installation, &context, in_byte_order);
  return sidecars ? new SidecarsBuilder(inner, sidecars, options, file.file_name()) : inner;
}

}  // namespace skipstone
