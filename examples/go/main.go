// A blocklist on grocksdb, with RocksDB's own Bloom filters. It knows nothing of Skipstone.
//
// Run it with "./dev example go".
package main

import (
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/linxGnu/grocksdb"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// host gives names in no useful order. Those with even numbers are blocked.
func host(number int) []byte {
	return append(strconv.AppendUint(nil, uint64(number)*0x9e3779b97f4a7c15, 16), ".example"...)
}

// lookUp asks for every second host, from the first one given.
func lookUp(db *grocksdb.DB, name string, first, count int) {
	reading, found, started := grocksdb.NewDefaultReadOptions(), 0, time.Now()
	for i := range count {
		reason, err := db.GetBytes(reading, host(first+2*i))
		check(err)
		if reason != nil {
			found++
		}
	}
	fmt.Printf("seconds %f %s\nresult %s: %d found\n", time.Since(started).Seconds(), name, name, found)
}

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: blocklist FOLDER HOSTS")
	}
	hosts, err := strconv.Atoi(os.Args[2])
	check(err)
	tables := grocksdb.NewDefaultBlockBasedTableOptions()
	tables.SetFilterPolicy(grocksdb.NewBloomFilterFull(10))
	options := grocksdb.NewDefaultOptions()
	options.SetCreateIfMissing(true)
	options.SetWriteBufferSize(16 << 20)
	options.SetMemTablePrefixBloomSizeRatio(0.02)
	options.SetMemtableWholeKeyFiltering(true)
	options.SetBlockBasedTableFactory(tables)
	db, err := grocksdb.OpenDb(options, os.Args[1]+"/blocklist")
	check(err)
	defer db.Close()

	writing, started := grocksdb.NewDefaultWriteOptions(), time.Now()
	for i := range hosts {
		check(db.Put(writing, host(2*i), []byte("spam")))
	}
	check(db.WaitForCompact(grocksdb.NewWaitForCompactOptions()))
	fmt.Printf("seconds %f writes\n", time.Since(started).Seconds())
	lookUp(db, "blocked hosts", 0, hosts)
	lookUp(db, "other hosts", 1, hosts)
}
