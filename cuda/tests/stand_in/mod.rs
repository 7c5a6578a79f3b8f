//! Builds the stand-in for NVIDIA's libraries with g++, for other crates' tests.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;

/// The kernels' source, as NVRTC gets it.
pub const KERNELS: &str = concat!(
    include_str!("../../kernels/curve.cu"),
    include_str!("../../kernels/product.cu"),
    include_str!("../../kernels/factor.cu"),
    include_str!("../../kernels/slopes.cu"),
    include_str!("../../kernels/screen.cu"),
    include_str!("../../kernels/ascent.cu"),
);

/// Without contraction, the arithmetic is the GPU's bit for bit. A bad index into an array traps.
const FLAGS: &str = "-std=c++17 -O2 -march=native -ffp-contract=off -fno-math-errno -shared -fPIC \
    -fvisibility=hidden -U_FORTIFY_SOURCE -fcf-protection=none -fsanitize=bounds \
    -fsanitize-undefined-trap-on-error driver.cpp -ldl -o libcuda.so";

/// A folder for `LD_LIBRARY_PATH`, whose libraries run these kernels. It is kept beside the test,
/// and serves as `XDG_CACHE_HOME` too.
pub fn libraries(kernels: &str) -> PathBuf {
    let sources = [
        ("driver.cpp", include_str!("driver.cpp")),
        ("threads.h", include_str!("threads.h")),
        ("kernels.cu", kernels),
    ];
    let mut hasher = DefaultHasher::new();
    (sources, FLAGS).hash(&mut hasher);
    let name = format!("stand-in-{:016x}", hasher.finish());
    let folder = std::env::current_exe().unwrap().with_file_name(name);
    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    if !folder.join("libnvrtc.so").exists() {
        sources.iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
        let built =
            Command::new("g++").args(FLAGS.split_whitespace()).current_dir(&folder).status();
        assert!(built.expect("the GPU tests need g++").success());
        for name in ["libcuda.so.1", "libnvrtc.so.12", "libnvrtc.so"] {
            std::os::unix::fs::symlink("libcuda.so", folder.join(name)).unwrap();
        }
    }
    folder
}
