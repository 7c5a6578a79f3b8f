//! Finds and calls NVRTC. It is loaded here by version, because cudarc takes the first name it finds.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use libloading::Library;

/// The oldest major version of CUDA that the kernels are written for.
pub const OLDEST: i32 = 12;

type Program = *mut c_void;
type Texts = *const *const c_char;
type Failure = Box<dyn std::error::Error>;

/// One version of NVIDIA's compiler, which needs no GPU.
#[derive(Debug)]
pub struct Nvrtc {
    /// Never unloaded, since it leaves handlers that run at exit.
    library: &'static Library,
    /// The major and the minor version.
    pub version: (i32, i32),
}

impl Nvrtc {
    /// Those on the library path whose code a driver for CUDA `major` can load, newest first.
    pub fn for_driver(major: i32) -> impl Iterator<Item = Self> {
        let names = (OLDEST..=major).rev().map(|major| format!("libnvrtc.so.{major}"));
        let found = names.chain(["libnvrtc.so".into()]).filter_map(|name| Self::load(&name).ok());
        found.filter(move |nvrtc| (OLDEST..=major).contains(&nvrtc.version.0))
    }

    fn load(name: &str) -> Result<Self, Failure> {
        let mut version = (0, 0);
        // SAFETY: NVRTC is trusted to load, and the signature is that of nvrtc.h.
        unsafe {
            let library = Box::leak(Box::new(Library::new(name)?));
            let get: unsafe extern "C" fn(&mut c_int, &mut c_int) -> c_int =
                *library.get("nvrtcVersion")?;
            succeeded(get(&mut version.0, &mut version.1))?;
            Ok(Self { library, version })
        }
    }

    /// The assembly and the machine code of `source`, or the compiler's log.
    pub(crate) fn run(&self, source: &str, options: &[&str]) -> Result<(String, Vec<u8>), Failure> {
        let source = CString::new(source)?;
        let options = options.iter().copied().map(CString::new).collect::<Result<Vec<_>, _>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        type Create = unsafe extern "C" fn(
            &mut Program,
            *const c_char,
            *const c_char,
            c_int,
            Texts,
            Texts,
        ) -> c_int;
        // SAFETY: the signatures are those of nvrtc.h, and the texts and the program outlive their use.
        unsafe {
            let create: Create = *self.library.get("nvrtcCreateProgram")?;
            let compile: unsafe extern "C" fn(Program, c_int, Texts) -> c_int =
                *self.library.get("nvrtcCompileProgram")?;
            let destroy: unsafe extern "C" fn(&mut Program) -> c_int =
                *self.library.get("nvrtcDestroyProgram")?;
            let mut program = null_mut();
            succeeded(create(&mut program, source.as_ptr(), null(), 0, null(), null()))?;
            let status = succeeded(compile(program, options.len() as c_int, options.as_ptr()));
            let [log, ptx, cubin] = ["ProgramLog", "PTX", "CUBIN"].map(|x| self.output(program, x));
            succeeded(destroy(&mut program))?;
            match status {
                Ok(()) => Ok((text(&ptx?), cubin?)),
                Err(error) => Err(format!("{} ({error})", text(&log?).trim()).into()),
            }
        }
    }

    /// # Safety
    ///
    /// `program` must be live.
    unsafe fn output(&self, program: Program, name: &str) -> Result<Vec<u8>, Failure> {
        // SAFETY: the signatures are those of nvrtc.h, and the buffer has the size asked for.
        unsafe {
            let measure: unsafe extern "C" fn(Program, &mut usize) -> c_int =
                *self.library.get(format!("nvrtcGet{name}Size"))?;
            let copy: unsafe extern "C" fn(Program, *mut u8) -> c_int =
                *self.library.get(format!("nvrtcGet{name}"))?;
            let mut size = 0;
            succeeded(measure(program, &mut size))?;
            let mut bytes = vec![0; size];
            if size > 0 {
                succeeded(copy(program, bytes.as_mut_ptr()))?;
            }
            Ok(bytes)
        }
    }
}

fn succeeded(status: c_int) -> Result<(), Failure> {
    if status == 0 { Ok(()) } else { Err(format!("NVRTC error {status}").into()) }
}

fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}
