//! An open GPU: its kernels, its memory, and its first fault.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::{CUdevice_attribute, CUmemPool_attribute};
use cudarc::driver::{CudaContext, result};

use crate::module::Module;
use crate::queue::{Allowance, Queue, THREADS};
use crate::{Error, check};

/// Models may fill this share of the memory that is free at the start, and so may calls.
const SHARE: f64 = 0.4;

/// An NVIDIA GPU with the kernels loaded.
#[derive(Debug)]
pub struct Gpu {
    pub(crate) kernels: Arc<Module>,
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
    /// Opens the GPU that the driver numbers `ordinal`. Only a process's first call loads the kernels.
    pub fn open(ordinal: usize) -> Result<Self, Error> {
        let gpu = Self::with(Module::of(ordinal)?).inspect_err(|_| Module::forget(ordinal))?;
        check::products(&gpu);
        check::factorisations(&gpu);
        gpu.fault().map_or(Ok(gpu), Err)
    }

    fn with(kernels: Arc<Module>) -> Result<Self, Error> {
        let context = &kernels.context;
        context.bind_to_thread()?;
        let each =
            kernels.ascend.occupancy_max_active_blocks_per_multiprocessor(THREADS, 0, None)?;
        let processors =
            context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let free = context.mem_get_info()?.0;
        let share = (free as f64 * SHARE) as usize;
        keep_freed_memory(context, 2 * share as u64)?;
        tracing::info!(
            free_mib = free >> 20,
            "using GPU {}, {}",
            context.ordinal(),
            context.name()?
        );
        Ok(Self {
            kernels,
            resident_blocks: each as usize * processors as usize,
            for_models: Allowance::new(share),
            for_calls: Allowance::new(share),
            fault: OnceLock::new(),
            calls: AtomicU64::new(0),
            is_eager: false,
        })
    }

    /// What went wrong, if anything has. The GPU then takes no more work.
    pub fn fault(&self) -> Option<Error> {
        self.fault.get().cloned()
    }

    /// Gives the GPU up.
    pub fn fail(&self, cause: Error) {
        if self.fault.set(cause).is_ok() {
            Module::forget(self.kernels.context.ordinal());
        }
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
        let output = work(&self.kernels.context).map_err(|cause| self.fail(cause)).ok();
        // Another thread may have found a fault meanwhile.
        output.filter(|_| self.fault.get().is_none())
    }
}

impl Drop for Gpu {
    /// The context stays open, but its memory goes back for other programs to use.
    fn drop(&mut self) {
        let context = &self.kernels.context;
        if context.has_async_alloc() && context.synchronize().is_ok() {
            // SAFETY: the device is open and has a pool. Trimming leaves live buffers alone.
            let _ = unsafe {
                result::device::get_default_mem_pool(context.cu_device())
                    .and_then(|pool| result::mem_pool::trim_to(pool, 0))
            };
        }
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
