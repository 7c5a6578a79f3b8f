#![no_main]

// The reader catches the library's panics, so only one that escapes is a crash.
libfuzzer_sys::fuzz_target!(init: drop(std::panic::take_hook()), |bytes: &[u8]| {
    svmcert_fuzz::data(b"PAR1", bytes)
});
