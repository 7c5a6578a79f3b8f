//! Opening a GPU on the stand-in driver: which NVRTC is used, and when it is not needed.
#![cfg(target_os = "linux")]

mod stand_in;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use svmcert_cuda::{Error, Gpu};
use tempfile::TempDir;

/// A library path with the driver and the named copies of NVRTC, and an empty cache.
struct Machine(TempDir);

impl Machine {
    fn with(compilers: &[&str]) -> Self {
        let (folder, built) = (TempDir::new().unwrap(), stand_in::libraries(stand_in::KERNELS));
        for name in ["libcuda.so", "libcuda.so.1"].iter().chain(compilers) {
            fs::copy(built.join("libcuda.so"), folder.path().join(name)).unwrap();
        }
        Self(folder)
    }

    /// What a new process says as it runs a test, with settings such as `DRIVER=13`.
    fn run(&self, test: &str, settings: &str) -> String {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--ignored", "--nocapture", "--exact", test]);
        command.env("LD_LIBRARY_PATH", self.0.path()).env("XDG_CACHE_HOME", self.0.path());
        for (name, value) in settings.split_whitespace().filter_map(|word| word.split_once('=')) {
            command.env(format!("STAND_IN_{name}"), value);
        }
        let output = command.env("STAND_IN_TRACE", "1").output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    fn open(&self, settings: &str) -> String {
        self.run("open", settings)
    }

    fn cache(&self) -> PathBuf {
        self.0.path().join("svmcert/kernels")
    }

    fn entries(&self) -> Vec<PathBuf> {
        fs::read_dir(self.cache()).unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

#[test]
#[ignore = "the other tests run it"]
fn open() {
    Gpu::open(0).map_or_else(|error| eprintln!("{error}"), |_| eprintln!("opened"));
}

#[test]
#[ignore = "the other tests run it"]
fn reopen() {
    drop(Gpu::open(0).unwrap());
    Gpu::open(0).unwrap().fail(Error::Disagreement("products"));
    eprintln!("failed");
    assert!(Gpu::open(0).unwrap().fault().is_none());
}

const COMPILED: &str = "compile 12\nload 12\nopened\ntrim\n";
const CACHED: &str = "load 12\nopened\ntrim\n";

#[test]
fn the_newest_nvrtc_that_suits_the_driver_and_the_gpu_is_used() {
    let all = || Machine::with(&["libnvrtc.so", "libnvrtc.so.12", "libnvrtc.so.13"]);
    assert_eq!(all().open("NVRTC=11"), COMPILED);
    assert_eq!(all().open("NVRTC=13"), COMPILED);
    assert!(all().open("NVRTC=11 DRIVER=13").starts_with("compile 13\nload 13\n"));
    assert!(all().open("DRIVER=13 CAPABILITY=70").ends_with(COMPILED));
    assert!(all().open("DRIVER=11").contains("the driver is for CUDA 11"));

    let installed = Command::new("/sbin/ldconfig").arg("-p").output().unwrap().stdout;
    if !String::from_utf8_lossy(&installed).contains("libnvrtc.so") {
        let new = Machine::with(&["libnvrtc.so", "libnvrtc.so.13"]);
        assert!(new.open("NVRTC=13").contains("this driver, which is for CUDA 12"));
        assert!(new.open("NVRTC=13 DRIVER=13 CAPABILITY=70").contains("kernels for sm_70"));
        assert_eq!(new.open("NVRTC=12"), COMPILED);
    }
}

#[test]
fn kernels_are_compiled_once_for_each_nvrtc_and_gpu() {
    let machine = Machine::with(&["libnvrtc.so.12", "libnvrtc.so.13"]);
    for settings in ["", "CAPABILITY=80", "DRIVER=13"] {
        assert!(machine.open(settings).starts_with("compile"), "{settings}");
        assert!(machine.open(settings).starts_with("load"), "{settings}");
    }
    assert_eq!(machine.open(""), CACHED);
    assert_eq!(machine.entries().len(), 3);
    for path in machine.entries().into_iter().chain([machine.cache()]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn a_damaged_or_misplaced_entry_is_compiled_again() {
    let machine = Machine::with(&["libnvrtc.so.12"]);
    machine.open("CAPABILITY=80");
    let other = fs::read(&machine.entries()[0]).unwrap();
    fs::remove_dir_all(machine.cache()).unwrap();
    machine.open("");
    let path = &machine.entries()[0];
    let whole = fs::read(path).unwrap();
    let (last, rest) = whole.split_last().unwrap();
    for damaged in [&[], rest, &[rest, &[last ^ 1]].concat(), &other] {
        fs::write(path, damaged).unwrap();
        assert_eq!(machine.open(""), COMPILED);
        assert_eq!(fs::read(path).unwrap(), whole);
    }
}

#[test]
fn a_cache_that_others_can_write_or_none_can_is_not_used() {
    let machine = Machine::with(&["libnvrtc.so.12"]);
    machine.open("");
    fs::set_permissions(&machine.entries()[0], Permissions::from_mode(0o666)).unwrap();
    assert_eq!([machine.open(""), machine.open("")], [COMPILED, CACHED]);
    fs::set_permissions(machine.cache(), Permissions::from_mode(0o777)).unwrap();
    assert_eq!([machine.open(""), machine.open("")], [COMPILED; 2]);
    fs::remove_dir_all(machine.cache()).unwrap();
    fs::write(machine.cache(), "").unwrap();
    assert_eq!(machine.open(""), COMPILED);
}

#[test]
fn a_process_keeps_the_gpu_open_until_it_fails() {
    let said = Machine::with(&["libnvrtc.so.12"]).run("reopen", "");
    assert_eq!(said, "compile 12\nload 12\ntrim\ntrim\nfailed\nload 12\ntrim\n");
}
