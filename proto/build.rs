//! Compiles the `.proto` files, without `protoc`.

use std::path::Path;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=svmcert");
    let mut compiler = protox::Compiler::new(["."])?;
    compiler
        .include_imports(true)
        .include_source_info(true)
        .open_file("svmcert/v1/cluster.proto")?;
    let descriptors = Path::new(&std::env::var("OUT_DIR")?).join("descriptors.bin");
    std::fs::write(descriptors, compiler.encode_file_descriptor_set())?;
    Ok(tonic_prost_build::configure()
        .boxed(".svmcert.v1.Attempt.verdict.bounded")
        .boxed(".svmcert.v1.Attempt.verdict.unknown")
        .compile_fds(compiler.file_descriptor_set())?)
}
