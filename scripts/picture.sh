# shellcheck shell=bash
# Draws docs/inspect.png. It needs packages.sh, and the settings in `dev`.

# Takes a screenshot of `inspect --html` on a database with RocksDB's Bloom filters, and one table that has no filter.
draw_picture() (
  set_up chromium=chromium
  cargo build --manifest-path "${root:?}/Cargo.toml" --locked --release --bin skipstone
  local tool=${CARGO_TARGET_DIR:-$root/target}/release/skipstone work
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  cd "$work" || exit
  # A step of 7,919 visits each of the million numbers once, out of order.
  awk 'BEGIN { for (i = 0; i < 1000000; i++) printf "page%06d\n", i * 7919 % 1000000 }' |
    "$tool" load crawl.db - --filter stock:10 \
      --rocksdb 'write_buffer_size=2M;target_file_size_base=256K;max_bytes_for_level_base=1M;max_bytes_for_level_multiplier=4'
  seq -f 'page%06g' 640000 10 740000 | "$tool" load crawl.db - --filter none
  "$tool" inspect crawl.db --html page.html
  chromium --headless --no-sandbox --disable-gpu --disable-background-networking --hide-scrollbars --user-data-dir=profile \
    --window-size=1100,760 "--screenshot=$root/docs/inspect.png" "file://$work/page.html"
)
