module blocklist

go 1.22

require github.com/linxGnu/grocksdb v1.10.7
