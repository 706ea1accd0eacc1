#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    skipstone_fuzz::file(bytes);
});
