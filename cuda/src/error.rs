//! Why a GPU cannot be used, or used any further.

use cudarc::driver::DriverError;

/// A failure of the GPU or its libraries.
#[derive(Debug, Clone, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum Error {
    #[error("NVIDIA's driver (libcuda.so.1) is not installed, or not on the library path")]
    NoDriver,
    #[error("the driver is for CUDA {0}, and 12 is the least")]
    OldDriver(i32),
    #[error(
        "the library path has no NVRTC (libnvrtc.so) for this driver, which is for CUDA {0}. Its \
         version must be at least 12, and no later than that. It comes with the CUDA toolkit, and \
         with PyPI's nvidia-cuda-nvrtc-cu12"
    )]
    NoNvrtc(i32),
    #[error("there is no GPU number {wanted}: the driver shows {count}, numbered from 0")]
    NoSuchGpu { wanted: usize, count: usize },
    #[error("{name} has compute capability {major}.{minor}, and 7.0 is the least")]
    TooOld { name: String, major: i32, minor: i32 },
    #[error("NVRTC {}.{} cannot compile the kernels for {target}: {log}", version.0, version.1)]
    Compile { version: (i32, i32), target: String, log: String },
    #[error("the driver reports: {0}")]
    Driver(String),
    #[error("its {0} disagree with the CPU's")]
    Disagreement(&'static str),
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        let text = error.error_string().map_or("no message".into(), |text| text.to_string_lossy());
        Self::Driver(format!("{text} (CUDA error {})", error.0 as u32))
    }
}
