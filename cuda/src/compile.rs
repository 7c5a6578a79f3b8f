//! Compiles the kernels, or takes them from the cache.

use crate::{Error, Nvrtc};

const SOURCE: &str = concat!(
    include_str!("../kernels/curve.cu"),
    include_str!("../kernels/product.cu"),
    include_str!("../kernels/factor.cu"),
    include_str!("../kernels/slopes.cu"),
    include_str!("../kernels/screen.cu"),
    include_str!("../kernels/ascent.cu"),
);

/// IEEE arithmetic exactly as written: no flush to zero, no approximation and no contraction.
const OPTIONS: [&str; 6] = [
    "--ftz=false",
    "--prec-div=true",
    "--prec-sqrt=true",
    "--fmad=false",
    "--std=c++17",
    "--device-as-default-execution-space",
];

/// The kernels for one kind of GPU.
#[derive(Debug)]
pub struct Compiled {
    /// Their assembly.
    pub ptx: String,
    /// Their machine code. The driver loads it as it is, so no setting can change its arithmetic.
    pub cubin: Vec<u8>,
}

/// Compiles every kernel for a compute capability.
pub fn compile(nvrtc: &Nvrtc, (major, minor): (i32, i32)) -> Result<Compiled, Error> {
    let target = format!("sm_{major}{minor}");
    let architecture = format!("--gpu-architecture={target}");
    match nvrtc.run(SOURCE, &[&OPTIONS[..], &[&architecture]].concat()) {
        Ok((ptx, cubin)) => Ok(Compiled { ptx, cubin }),
        Err(log) => Err(Error::Compile { version: nvrtc.version, target, log: log.to_string() }),
    }
}

/// The kernels from the newest NVRTC that suits both the driver's major version and the GPU.
pub(crate) fn machine_code(driver: i32, capability: (i32, i32)) -> Result<Vec<u8>, Error> {
    let mut failure = None;
    for nvrtc in Nvrtc::for_driver(driver) {
        match cached(&nvrtc, capability) {
            Ok(cubin) => return Ok(cubin),
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    Err(failure.unwrap_or(Error::NoNvrtc(driver)))
}

#[cfg(not(unix))]
fn cached(nvrtc: &Nvrtc, capability: (i32, i32)) -> Result<Vec<u8>, Error> {
    Ok(compile(nvrtc, capability)?.cubin)
}

#[cfg(unix)]
fn cached(nvrtc: &Nvrtc, capability: (i32, i32)) -> Result<Vec<u8>, Error> {
    let recipe = format!("{:?} {capability:?} {OPTIONS:?} {SOURCE}", nvrtc.version);
    let entry = crate::cache::Entry::new(&recipe);
    if let Some(cubin) = entry.as_ref().ok().and_then(|entry| entry.read().ok()) {
        return Ok(cubin);
    }
    let Compiled { cubin, .. } = compile(nvrtc, capability)?;
    if let Err(cause) = entry.and_then(|entry| entry.write(&cubin)) {
        tracing::warn!(%cause, "cannot cache the kernels; set XDG_CACHE_HOME to a private folder");
    }
    Ok(cubin)
}
