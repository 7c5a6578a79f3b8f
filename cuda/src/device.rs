//! An open GPU: its kernels, its memory, and its first fault.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::{self, CUdevice_attribute, CUmemPool_attribute};
use cudarc::driver::{CudaContext, CudaFunction, result};
use cudarc::nvrtc::Ptx;

use crate::queue::{Allowance, Queue, THREADS};
use crate::{Error, compile};

/// Models may fill this share of the memory that is free at the start, and so may calls.
const SHARE: f64 = 0.4;

#[derive(Debug)]
pub(crate) struct Kernels {
    pub project: CudaFunction,
    pub sum_values: CudaFunction,
    pub sum_lines: CudaFunction,
    pub gradients: CudaFunction,
    pub falls: CudaFunction,
    pub rank_update: CudaFunction,
    pub ascend: CudaFunction,
}

/// An NVIDIA GPU with the kernels loaded.
#[derive(Debug)]
pub struct Gpu {
    context: Arc<CudaContext>,
    pub(crate) kernels: Kernels,
    /// How many blocks of `ascend` can run at once.
    pub(crate) resident_blocks: usize,
    pub(crate) for_models: Arc<Allowance>,
    pub(crate) for_calls: Arc<Allowance>,
    fault: OnceLock<Error>,
    calls: AtomicU64,
    /// Whether to take even work that the CPU would finish sooner. Tests set it.
    pub is_eager: bool,
}

impl Gpu {
    /// Opens the GPU that the driver numbers `ordinal`, and compiles the kernels for it.
    pub fn open(ordinal: usize) -> Result<Self, Error> {
        // SAFETY: the driver is trusted to load. Without it, any other call would panic.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::NoDriver);
        }
        let count = CudaContext::device_count()? as usize;
        if ordinal >= count {
            return Err(Error::NoSuchGpu { wanted: ordinal, count });
        }
        let context = CudaContext::new(ordinal)?;
        // SAFETY: a buffer is written only on its own stream, and a model's are complete before any
        // other stream reads them and outlive those calls.
        unsafe { context.disable_event_tracking() };
        let (name, (major, minor)) = (context.name()?, context.compute_capability()?);
        if major < 7 {
            return Err(Error::TooOld { name, major, minor });
        }
        let module = context.load_module(Ptx::from_binary(compile((major, minor))?.cubin))?;
        let kernels = Kernels {
            project: module.load_function("project")?,
            sum_values: module.load_function("sum_values")?,
            sum_lines: module.load_function("sum_lines")?,
            gradients: module.load_function("gradients")?,
            falls: module.load_function("falls")?,
            rank_update: module.load_function("rank_update")?,
            ascend: module.load_function("ascend")?,
        };
        let each =
            kernels.ascend.occupancy_max_active_blocks_per_multiprocessor(THREADS, 0, None)?;
        let processors =
            context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let free = context.mem_get_info()?.0;
        let share = (free as f64 * SHARE) as usize;
        keep_freed_memory(&context, 2 * share as u64)?;
        tracing::info!(free_mib = free >> 20, "using GPU {ordinal}, {name}");
        let gpu = Self {
            context,
            kernels,
            resident_blocks: each as usize * processors as usize,
            for_models: Allowance::new(share),
            for_calls: Allowance::new(share),
            fault: OnceLock::new(),
            calls: AtomicU64::new(0),
            is_eager: false,
        };
        gpu.check_rank_update();
        gpu.fault().map_or(Ok(gpu), Err)
    }

    /// What went wrong, if anything has. The GPU then takes no more work.
    pub fn fault(&self) -> Option<Error> {
        self.fault.get().cloned()
    }

    /// Gives the GPU up.
    pub fn fail(&self, cause: Error) {
        self.fault.get_or_init(|| cause);
    }

    /// How many calls it has completed.
    pub fn calls(&self) -> u64 {
        self.calls.load(Relaxed)
    }

    /// Runs `work` on a new queue with `bytes` of memory, once the calls under way leave that much.
    pub(crate) fn call<T>(
        &self,
        bytes: usize,
        work: impl FnOnce(&mut Queue) -> Result<T, Error>,
    ) -> Option<T> {
        let reservation = self.for_calls.wait_for(bytes)?;
        let output = self.attempt(|context| work(&mut Queue::new(context, reservation)?))?;
        self.calls.fetch_add(1, Relaxed);
        Some(output)
    }

    /// Runs `work` unless there has been a fault, and records its failure as one.
    pub(crate) fn attempt<T>(
        &self,
        work: impl FnOnce(&Arc<CudaContext>) -> Result<T, Error>,
    ) -> Option<T> {
        if self.fault.get().is_some() {
            return None;
        }
        let output = work(&self.context).map_err(|cause| self.fail(cause)).ok();
        // Another thread may have found a fault meanwhile.
        output.filter(|_| self.fault.get().is_none())
    }
}

/// By default the driver unmaps freed memory at every wait, and each call would map it again.
fn keep_freed_memory(context: &CudaContext, mut bytes: u64) -> Result<(), Error> {
    if context.has_async_alloc() {
        let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: the device is open and has a pool, and this attribute is a u64.
        unsafe {
            let pool = result::device::get_default_mem_pool(context.cu_device())?;
            result::mem_pool::set_attribute(pool, threshold, (&raw mut bytes).cast())?;
        }
    }
    Ok(())
}
