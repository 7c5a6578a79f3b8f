//! Compiles the kernels with NVRTC, which needs no GPU.

use std::ffi::{CStr, CString, c_char};

use cudarc::nvrtc::{result, sys};

use crate::Error;

const SOURCE: &str = concat!(
    include_str!("../kernels/curve.cu"),
    include_str!("../kernels/product.cu"),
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
pub fn compile((major, minor): (i32, i32)) -> Result<Compiled, Error> {
    let (mut version, mut revision) = (0, 0);
    // SAFETY: NVRTC is trusted to load, and is called only if it did, with two live integers.
    let is_present = unsafe {
        sys::is_culib_present() && sys::nvrtcVersion(&mut version, &mut revision).result().is_ok()
    };
    if !is_present || version < 12 {
        return Err(Error::NoNvrtc);
    }
    let target = format!("sm_{major}{minor}");
    let failure = |log: String| Error::Compile { target: target.clone(), log };
    let source = CString::new(SOURCE).expect("the kernels are text");
    let program = result::create_program(&source, None).map_err(|e| failure(e.to_string()))?;
    let architecture = format!("--gpu-architecture={target}");
    let options = [&OPTIONS[..], &[&architecture]].concat();
    // SAFETY: the program lives until the end of this block, and the cubin has the size asked for.
    unsafe {
        let compiled = result::compile_program(program, &options).and_then(|()| {
            let mut size = 0;
            sys::nvrtcGetCUBINSize(program, &mut size).result()?;
            let mut cubin = vec![0_u8; size];
            sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()).result()?;
            Ok(Compiled { ptx: text(&result::get_ptx(program)?), cubin })
        });
        let log = result::get_program_log(program).unwrap_or_default();
        result::destroy_program(program).map_err(|error| failure(error.to_string()))?;
        compiled.map_err(|error| failure(format!("{:?} {}", error.0, text(&log))))
    }
}

fn text(characters: &[c_char]) -> String {
    let text = CStr::from_bytes_until_nul(bytemuck::cast_slice(characters)).unwrap_or_default();
    text.to_string_lossy().into_owned()
}
