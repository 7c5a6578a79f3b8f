//! A GPU's context with the kernels loaded. It stays open, so a process pays for that once.

use std::collections::BTreeMap;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaFunction, sys};
use cudarc::nvrtc::Ptx;
use parking_lot::Mutex;

use crate::{Error, compile, nvrtc};

static OPEN: Mutex<BTreeMap<usize, Arc<Module>>> = Mutex::new(BTreeMap::new());

#[derive(Debug)]
pub struct Module {
    pub context: Arc<CudaContext>,
    pub project: CudaFunction,
    pub sum_values: CudaFunction,
    pub sum_lines: CudaFunction,
    pub gradients: CudaFunction,
    pub falls: CudaFunction,
    pub product: CudaFunction,
    pub factorise: CudaFunction,
    pub substitute: CudaFunction,
    pub sum_slopes: CudaFunction,
    pub form_slopes: CudaFunction,
    pub ascend: CudaFunction,
}

impl Module {
    /// That of the GPU that the driver numbers `ordinal`.
    pub fn of(ordinal: usize) -> Result<Arc<Self>, Error> {
        let mut open = OPEN.lock();
        if let Some(module) = open.get(&ordinal) {
            return Ok(Arc::clone(module));
        }
        let module = Arc::new(Self::load(ordinal)?);
        open.insert(ordinal, Arc::clone(&module));
        Ok(module)
    }

    /// Lets a GPU close once its users have gone, so that the next one starts afresh.
    pub fn forget(ordinal: usize) {
        OPEN.lock().remove(&ordinal);
    }

    fn load(ordinal: usize) -> Result<Self, Error> {
        // SAFETY: the driver is trusted to load. Without it, any other call would panic.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::NoDriver);
        }
        let mut version = 0;
        // SAFETY: the integer is live.
        unsafe { sys::cuDriverGetVersion(&mut version).result()? };
        let driver = version / 1000;
        if driver < nvrtc::OLDEST {
            return Err(Error::OldDriver(driver));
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
        let code = compile::machine_code(driver, (major, minor))?;
        let module = context.load_module(Ptx::from_binary(code))?;
        Ok(Self {
            context,
            project: module.load_function("project")?,
            sum_values: module.load_function("sum_values")?,
            sum_lines: module.load_function("sum_lines")?,
            gradients: module.load_function("gradients")?,
            falls: module.load_function("falls")?,
            product: module.load_function("product")?,
            factorise: module.load_function("factorise")?,
            substitute: module.load_function("substitute")?,
            sum_slopes: module.load_function("sum_slopes")?,
            form_slopes: module.load_function("form_slopes")?,
            ascend: module.load_function("ascend")?,
        })
    }
}
