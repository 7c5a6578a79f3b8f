//! A stream with the buffers of one call or one model, within a share of the GPU's memory.

use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr, DeviceRepr, LaunchConfig,
    PushKernelArg, result,
};
use parking_lot::{Condvar, Mutex};

use crate::Error;

/// The threads in a block, as in the kernels.
pub const THREADS: u32 = 256;

/// A pointer on the device, valid while its [`Queue`] lives.
pub type Address = u64;

/// Lets buffers hold these `repr(C)` structs, whose fields must be numbers of one size.
macro_rules! plain_data {
    ($($name:ty),*) => {$(
        // SAFETY: any bytes make such a struct, and it has no padding.
        unsafe impl bytemuck::Zeroable for $name {}
        // SAFETY: the same.
        unsafe impl bytemuck::Pod for $name {}
    )*};
}
pub(crate) use plain_data;

/// Bytes of device memory to share out.
#[derive(Debug)]
pub struct Allowance {
    pub total: usize,
    left: Mutex<usize>,
    returned: Condvar,
}

/// Part of an [`Allowance`], until it is dropped.
#[derive(Debug)]
pub struct Reservation(Arc<Allowance>, usize);

impl Allowance {
    pub fn new(total: usize) -> Arc<Self> {
        Arc::new(Self { total, left: Mutex::new(total), returned: Condvar::new() })
    }

    /// None if that much is not left.
    pub fn take(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        let mut left = self.left.lock();
        *left = left.checked_sub(bytes)?;
        Some(Reservation(Arc::clone(self), bytes))
    }

    /// None only if that much can never be left, so the answer does not depend on the load.
    pub fn wait_for(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        (bytes <= self.total).then(|| {
            let mut left = self.left.lock();
            self.returned.wait_while(&mut left, |left| *left < bytes);
            *left -= bytes;
            Reservation(Arc::clone(self), bytes)
        })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        *self.0.left.lock() += self.1;
        self.0.returned.notify_all();
    }
}

/// How a kernel's blocks run.
#[derive(Debug, Clone, Copy)]
pub enum Blocks {
    /// In any order.
    Independent(usize),
    /// All at once.
    Cooperative(usize),
}

#[derive(Debug)]
pub struct Queue {
    buffers: Vec<CudaSlice<u8>>,
    stream: Arc<CudaStream>,
    reservation: Reservation,
}

impl Queue {
    pub fn new(context: &Arc<CudaContext>, reservation: Reservation) -> Result<Self, Error> {
        Ok(Self { buffers: Vec::new(), stream: context.new_stream()?, reservation })
    }

    /// Room for `count` values, which a kernel must write before anything reads them.
    pub fn allocate<T: Pod>(&mut self, count: usize) -> Result<Address, Error> {
        if count == 0 {
            return Ok(0);
        }
        // SAFETY: any bytes are a valid `Pod`.
        let buffer = unsafe { self.stream.alloc::<u8>(count * size_of::<T>())? };
        let address = buffer.device_ptr(&self.stream).0;
        self.buffers.push(buffer);
        debug_assert!(self.buffers.iter().map(CudaSlice::len).sum::<usize>() <= self.reservation.1);
        Ok(address)
    }

    pub fn upload<T: Pod>(&mut self, values: &[T]) -> Result<Address, Error> {
        let address = self.allocate::<T>(values.len())?;
        if !values.is_empty() {
            // SAFETY: the buffer has that size, and the wait ends the copy while `values` is borrowed.
            unsafe { result::memcpy_htod_async(address, values, self.stream.cu_stream())? };
            self.wait()?;
        }
        Ok(address)
    }

    /// Waits for the kernels, and copies the whole buffer at `address` if they succeeded.
    pub fn download<T: Pod>(&self, address: Address, values: &mut [T]) -> Result<(), Error> {
        self.wait()?;
        let is_wanted = |buffer: &&CudaSlice<u8>| buffer.device_ptr(&self.stream).0 == address;
        let bytes = bytemuck::cast_slice_mut::<T, u8>(values);
        // Values that were never written could pass for a proof's sums.
        let buffer = self.buffers.iter().find(is_wanted);
        assert_eq!(buffer.map_or(0, CudaSlice::len), bytes.len(), "no such buffer");
        buffer.map(|buffer| self.stream.memcpy_dtoh(buffer, bytes)).transpose()?;
        self.wait()
    }

    pub fn wait(&self) -> Result<(), Error> {
        Ok(self.stream.synchronize()?)
    }

    /// # Safety
    ///
    /// `argument` must have the layout of the kernel's one parameter. Its buffers must be live, and
    /// as large as its counts and the number of blocks imply.
    pub unsafe fn launch<A: DeviceRepr>(
        &self,
        kernel: &CudaFunction,
        blocks: Blocks,
        argument: &A,
    ) -> Result<(), Error> {
        let (Blocks::Independent(count) | Blocks::Cooperative(count)) = blocks;
        let count = u32::try_from(count).expect("the blocks' buffers fit in memory");
        let config = LaunchConfig {
            grid_dim: (count, 1, 1),
            block_dim: (THREADS, 1, 1),
            shared_mem_bytes: 0,
        };
        let mut launch = self.stream.launch_builder(kernel);
        launch.arg(argument);
        // SAFETY: the caller's promise.
        unsafe {
            match blocks {
                _ if count == 0 => None,
                Blocks::Independent(_) => launch.launch(config)?,
                Blocks::Cooperative(_) => launch.launch_cooperative(config)?,
            }
        };
        Ok(())
    }
}

impl Drop for Queue {
    /// A model may be dropped by a thread that has never used the GPU.
    fn drop(&mut self) {
        let context = self.stream.context();
        context.record_err(context.bind_to_thread());
    }
}
