//! Compiles the kernels with the real NVRTC, which needs no GPU.

mod stand_in;

use std::process::Command;

use svmcert_cuda::{Gpu, Nvrtc, compile};

#[test]
#[ignore = "needs NVRTC on the library path"]
fn a_driver_loads_what_the_real_nvrtc_compiled_and_cached() {
    if std::env::var_os("STAND_IN_DRIVER").is_some() {
        return drop(Gpu::open(0).unwrap());
    }
    let folder = tempfile::tempdir().unwrap();
    let driver = stand_in::libraries(stand_in::KERNELS).join("libcuda.so");
    for name in ["libcuda.so", "libcuda.so.1"] {
        std::os::unix::fs::symlink(&driver, folder.path().join(name)).unwrap();
    }
    let path = format!("{}:{}", folder.path().display(), std::env::var("LD_LIBRARY_PATH").unwrap());
    let open = || {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--ignored", "a_driver_loads"]).env("STAND_IN_DRIVER", "13");
        let output = command.env("LD_LIBRARY_PATH", &path).env("XDG_CACHE_HOME", folder.path());
        let output = output.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let entry = folder.path().join("svmcert/kernels").read_dir().unwrap().next().unwrap();
        let metadata = entry.unwrap().metadata().unwrap();
        (metadata.len(), metadata.modified().unwrap())
    };
    let first = open();
    assert!(first.0 > 10_000 && open() == first);
}

#[test]
#[ignore = "needs NVRTC on the library path"]
fn every_kernel_compiles_to_ieee_arithmetic() {
    let nvrtc = Nvrtc::for_driver(13).next().expect("NVRTC 12 or 13");
    for capability in [(7, 5), (9, 0)] {
        let compiled = compile(&nvrtc, capability).unwrap_or_else(|error| panic!("{error}"));
        assert!(compiled.cubin.starts_with(b"\x7fELF"));
        assert_eq!(compiled.ptx.matches(".entry ").count(), 11);

        let words = compiled.ptx.split_whitespace().map(|word| word.split('.').collect::<Vec<_>>());
        let mut rounded = 0;
        for parts in words {
            // A call could reach a library's code, which this would not see.
            let banned = ["approx", "full", "ftz", "tf32", "f16", "bf16", "mma", "wmma", "call"];
            assert!(!parts.iter().any(|part| banned.contains(part)), "{parts:?}");
            let arithmetic = ["add", "sub", "mul", "mad", "fma", "div", "rcp", "sqrt"];
            if arithmetic.contains(&parts[0]) && matches!(parts.last(), Some(&("f32" | "f64"))) {
                // The assembler may fuse an instruction that names no rounding.
                assert_eq!(parts[1], "rn", "{parts:?}");
                rounded += 1;
            }
        }
        assert!(rounded > 1000);
    }
}
