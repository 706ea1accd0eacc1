// Classes that a user gives to RocksDB. Each keeps only the promises that its headers ask for.
#pragma once

#include <rocksdb/file_system.h>
#include <rocksdb/listener.h>
#include <rocksdb/slice_transform.h>

#include <cstdio>
#include <cstdlib>

// The bytes before the first colon. "ann:" settles the prefix "ann", but "anna:" has another.
class BeforeColon : public rocksdb::SliceTransform {
 public:
  const char* Name() const override { return "twin.BeforeColon"; }
  rocksdb::Slice Transform(const rocksdb::Slice& key) const override {
    return key.ToStringView().substr(0, key.ToStringView().find(':'));
  }
  bool InDomain(const rocksdb::Slice& key) const override {
    return key.ToStringView().find(':') != std::string_view::npos;
  }
  bool SameResultWhenAppended(const rocksdb::Slice& key) const override { return InDomain(key); }
};

// The first bytes of a key. Its name is the same whatever their number.
class FirstBytes : public rocksdb::SliceTransform {
 public:
  explicit FirstBytes(size_t length) : length_(length) {}

  const char* Name() const override { return "twin.FirstBytes"; }
  rocksdb::Slice Transform(const rocksdb::Slice& key) const override {
    return key.ToStringView().substr(0, length_);
  }
  bool InDomain(const rocksdb::Slice& key) const override { return key.size() >= length_; }

 private:
  const size_t length_;
};

// Claims every key, and aborts on a short one, as `&key[..3]` does in Rust.
class Unchecked : public rocksdb::SliceTransform {
 public:
  const char* Name() const override { return "twin.Unchecked"; }
  rocksdb::Slice Transform(const rocksdb::Slice& key) const override {
    if (key.size() >= 3) return {key.data(), 3};
    std::fprintf(stderr, "the extractor was given the short key '%s'\n", key.ToString().c_str());
    std::abort();
  }
  bool InDomain(const rocksdb::Slice&) const override { return true; }
};

class PassThroughFiles : public rocksdb::FileSystemWrapper {
 public:
  PassThroughFiles() : FileSystemWrapper(rocksdb::FileSystem::Default()) {}
  const char* Name() const override { return "twin.PassThroughFiles"; }
};

class PassThroughEnv : public rocksdb::EnvWrapper {
 public:
  PassThroughEnv() : EnvWrapper(rocksdb::Env::Default()) {}
  const char* Name() const override { return "twin.PassThroughEnv"; }
};

class Listener : public rocksdb::EventListener {};
