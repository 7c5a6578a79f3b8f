//! Where to compute.

use std::str::FromStr;
use std::sync::Arc;

use svmcert_solver::{Gpu, GpuError};

/// Where to compute.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Device {
    /// The CPU, for as long as the CUDA back end has not run on hardware.
    #[default]
    Auto,
    /// The processor's cores.
    Cpu,
    /// The NVIDIA GPU with this number, together with the cores.
    Cuda(usize),
}

/// A name that is no device's.
#[derive(Debug, thiserror::Error)]
#[error("device must be auto, cpu, cuda, or cuda: and a GPU's number")]
pub struct UnknownDevice;

impl FromStr for Device {
    type Err = UnknownDevice;

    fn from_str(name: &str) -> Result<Self, UnknownDevice> {
        match name {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            _ => {
                let ordinal = name.strip_prefix("cuda:").and_then(|number| number.parse().ok());
                ordinal.map(Self::Cuda).ok_or(UnknownDevice)
            }
        }
    }
}

impl Device {
    /// The name of what it stands for.
    pub(crate) fn name(self) -> String {
        match self {
            Self::Auto | Self::Cpu => "cpu".to_owned(),
            Self::Cuda(ordinal) => format!("cuda:{ordinal}"),
        }
    }

    pub(crate) fn open(self) -> Result<Option<Arc<Gpu>>, GpuError> {
        let Self::Cuda(ordinal) = self else { return Ok(None) };
        Ok(Some(Arc::new(Gpu::open(ordinal)?)))
    }
}
