// The calls in which a program that links Skipstone differs from one that does not.
#pragma once

#include <rocksdb/db.h>
#include <rocksdb/utilities/optimistic_transaction_db.h>
#include <rocksdb/utilities/transaction_db.h>

rocksdb::Status OpenUnderTest(const std::string& setting, const rocksdb::DBOptions& options,
                              const std::string& path,
                              const std::vector<rocksdb::ColumnFamilyDescriptor>& families,
                              std::vector<rocksdb::ColumnFamilyHandle*>* handles,
                              std::unique_ptr<rocksdb::DB>* db);

rocksdb::Status OpenUnderTest(const std::string& setting,
                              const rocksdb::DBOptions& options, const std::string& path,
                              const std::vector<rocksdb::ColumnFamilyDescriptor>& families,
                              std::vector<rocksdb::ColumnFamilyHandle*>* handles,
                              rocksdb::TransactionDB** db);

rocksdb::Status OpenUnderTest(const std::string& setting,
                              const rocksdb::DBOptions& options, const std::string& path,
                              const std::vector<rocksdb::ColumnFamilyDescriptor>& families,
                              std::vector<rocksdb::ColumnFamilyHandle*>* handles,
                              rocksdb::OptimisticTransactionDB** db);

rocksdb::Status DestroyUnderTest(const std::string& path, const rocksdb::Options& options,
                                 const std::vector<rocksdb::ColumnFamilyDescriptor>& families);
