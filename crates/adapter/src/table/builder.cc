// Builds the filters that do not go in a table's filter block, in the same pass as the table.
//
// RocksDB finishes each collector of table properties after it has written the filter and index blocks,
// and before the properties block. So a collector of ours appends the extra blocks there, and records
// their places in a property.
#include "src/table/builder.h"

#include "db/table_properties_collector.h"
#include "file/writable_file_writer.h"
#include "src/table/file.h"
#include "src/versions/differences.h"
#include "src/versions/forwarding.h"
#include "util/defer.h"

namespace skipstone {
namespace {

// Runs a function when the table's properties are collected.
class FinishCollector final : public InternalTblPropColl {
 public:
  using OnFinish = std::function<void(UserCollectedProperties*)>;

  struct Factory final : InternalTblPropCollFactory {
    InternalTblPropColl* CreateInternalTblPropColl(uint32_t, int, int, SequenceNumber) override {
      return new FinishCollector(on_finish);
    }
    const char* Name() const override { return kExtraBlocksProperty; }

    OnFinish on_finish;
  };

  explicit FinishCollector(OnFinish on_finish) : on_finish_(std::move(on_finish)) {}

  Status Finish(UserCollectedProperties* properties) override {
    on_finish_(properties);
    return Status::OK();
  }
  const char* Name() const override { return kExtraBlocksProperty; }
  Status InternalAdd(const Slice&, const Slice&, uint64_t) override { return Status::OK(); }
  void BlockAdd(uint64_t, uint64_t, uint64_t) override {}
  UserCollectedProperties GetReadableProperties() const override { return {}; }

 private:
  const OnFinish on_finish_;
};

// Every virtual of TableBuilder is forwarded.
class ExtraFiltersBuilder final : public ForwardingBuilder<ExtraFiltersBuilder> {
 public:
  ExtraFiltersBuilder(const BlockBasedTableFactory& stock, const TableBuilderOptions& options,
                      WritableFileWriter* file, const BuildPlan& plan, ExtraFilters* extra)
      : extra_(extra, skipstone_extra_filters_free),
        plan_(plan),
        path_(file->file_name()),
        source_(options.ioptions.fs, {}, *options.internal_comparator.user_comparator()) {
    // RocksDB's builder uses the list only in its constructor, so the list can borrow its items.
    FinishCollector::Factory ours;
    ours.on_finish = [this](UserCollectedProperties* properties) { AppendExtraBlocks(properties); };
    InternalTblPropCollFactories borrowed;
    const Defer give_back([&] { std::ranges::for_each(borrowed, [](auto& it) { it.release(); }); });
    for (const auto& users : *options.internal_tbl_prop_coll_factories) borrowed.emplace_back(users.get());
    if (!plan.sidecars) borrowed.emplace_back(&ours);
    inner_.reset(stock.NewTableBuilder(With(options, options.moptions, &borrowed), file));
  }

  TableBuilder& inner() const { return *inner_; }
  uint64_t EstimatedExtraSize() const { return inner_->NumEntries() * plan_.extra_bytes_per_entry; }

  void Add(const Slice& key, const Slice& value) override {
    if (ExtractValueType(key) != kTypeRangeDeletion) {
      const Slice bare = ExtractUserKeyAndStripTimestamp(key, source_.timestamp_size);
      skipstone_extra_filters_add(extra_.get(), BytesOf(bare));
    }
    inner_->Add(key, value);
  }

  // Any sidecars are there before RocksDB first opens the table.
  Status Finish() override {
    const Status status = inner_->Finish();
    if (!status.ok() || !plan_.sidecars) return status;
    TableFile table(source_);
    table.size = inner_->FileSize();
    table.properties = std::make_shared<TableProperties>(inner_->GetTableProperties());
    skipstone_extra_filters_write_sidecars(extra_.get(), BytesOf(path_), &table, new TableSource(source_));
    return status;
  }

  void Abandon() override { inner_->Abandon(); }
  Status status() const override { return inner_->status(); }
  IOStatus io_status() const override { return inner_->io_status(); }
  uint64_t NumEntries() const override { return inner_->NumEntries(); }
  bool IsEmpty() const override { return inner_->IsEmpty(); }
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
  void AppendExtraBlocks(UserCollectedProperties* properties) {
    // The user's file system may throw. RocksDB lets that reach its caller, and it must not pass through Rust.
    struct Appending {
      BlockBasedTableBuilder& builder;
      std::exception_ptr thrown = nullptr;
    } appending{static_cast<BlockBasedTableBuilder&>(*inner_)};
    const auto append = [](void* state, Bytes block, uint64_t* offset) noexcept {
      auto& [builder, thrown] = *static_cast<Appending*>(state);
      try {
        if (thrown || !builder.status().ok()) return false;
        BlockHandle handle;
        AppendBlock(builder, SliceOf(block), &handle);
        *offset = handle.offset();
        return builder.status().ok();
      } catch (...) {
        thrown = std::current_exception();
        return false;
      }
    };
    std::string property;
    skipstone_extra_filters_write_blocks(extra_.get(), inner_->NumEntries(), append, &appending, &property);
    if (appending.thrown) std::rethrow_exception(appending.thrown);
    if (!property.empty()) properties->emplace(kExtraBlocksProperty, std::move(property));
  }

  const std::unique_ptr<ExtraFilters, void (*)(ExtraFilters*)> extra_;
  const BuildPlan plan_;
  const std::string path_;
  const TableSource source_;
  std::unique_ptr<TableBuilder> inner_;
};

}  // namespace

TableBuilder* NewPlannedBuilder(const BlockBasedTableFactory& stock, const TableBuilderOptions& options,
                                WritableFileWriter* file, const BuildPlan& plan, ExtraFilters* extra) {
  const auto build = [&](const TableBuilderOptions& with) -> TableBuilder* {
    return extra ? new ExtraFiltersBuilder(stock, with, file, plan, extra) : stock.NewTableBuilder(with, file);
  };
  if (!plan.our_policy || !plan.without_extractor || !options.moptions.prefix_extractor) return build(options);
  // RocksDB's builder copies what it needs from the options, so this copy need not last.
  MutableCFOptions without_extractor = options.moptions;
  without_extractor.prefix_extractor = nullptr;
  return build(With(options, without_extractor, options.internal_tbl_prop_coll_factories));
}

}  // namespace skipstone
