//! Compiles the kernels with the real NVRTC, which needs no GPU.

#[test]
#[ignore = "needs NVRTC on the library path"]
fn every_kernel_compiles_to_ieee_arithmetic() {
    for capability in [(7, 5), (9, 0)] {
        let compiled = svmcert_cuda::compile(capability).unwrap_or_else(|error| panic!("{error}"));
        assert!(compiled.cubin.starts_with(b"\x7fELF"));
        assert_eq!(compiled.ptx.matches(".entry ").count(), 7);

        let words = compiled.ptx.split_whitespace().map(|word| word.split('.').collect::<Vec<_>>());
        let mut rounded = 0;
        for parts in words {
            // A call could reach a library's code, which this would not see.
            let banned = ["approx", "full", "ftz", "tf32", "f16", "bf16", "mma", "wmma", "call"];
            assert!(!parts.iter().any(|part| banned.contains(part)), "{parts:?}");
            let arithmetic = ["add", "sub", "mul", "mad", "fma", "div", "rcp", "sqrt"];
            if arithmetic.contains(&parts[0]) && matches!(parts.last(), Some(&("f32" | "f64"))) {
                // The assembler may fuse an instruction that names no rounding.
                assert_eq!(parts[1], "rn", "{parts:?}");
                rounded += 1;
            }
        }
        assert!(rounded > 1000);
    }
}
