#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| svmcert_fuzz::data(b"PK", bytes));
