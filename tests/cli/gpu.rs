//! `--device cuda`, against a stand-in for the driver that runs the real kernels on the CPU.

#[path = "../../cuda/tests/stand_in/mod.rs"]
mod stand_in;

use std::process::Command;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::support::{DIGITS, Process, Sandbox};

/// Starts a command on the stand-in, with settings such as `MEMORY=100`.
pub fn start_on_gpu(sandbox: &Sandbox, arguments: &str, settings: &str) -> Process {
    let mut command = sandbox.command(arguments);
    let libraries = stand_in::libraries(stand_in::KERNELS);
    command.env("LD_LIBRARY_PATH", &libraries).env("XDG_CACHE_HOME", &libraries);
    for (name, value) in settings.split_whitespace().filter_map(|word| word.split_once('=')) {
        command.env(format!("STAND_IN_{name}"), value);
    }
    Process::start(command)
}

#[test]
fn what_is_missing_is_named() {
    let (sandbox, run) = (Sandbox::new(), "verify line.model --data points.csv --eps 0.1");
    let on = |device| start_on_gpu(&sandbox, &format!("{run} --device {device}"), "").wait();
    on("cuda:2").exited(2).said("no GPU number 2: the driver shows 2");
    on("cuda:1").exited(0).said("Stand-in 1");
    assert!(!on("auto").exited(0).stderr.contains("GPU"));

    let installed = Command::new("/sbin/ldconfig").arg("-p").output().unwrap().stdout;
    sandbox.write("libraries/none", "");
    for (library, cause) in [("libcuda.so", "driver"), ("libnvrtc.so", "NVRTC")] {
        if !String::from_utf8_lossy(&installed).contains(library) {
            let mut command = sandbox.command("worker --cluster none --device cuda");
            command.env("LD_LIBRARY_PATH", sandbox.path("libraries"));
            Process::start(command).wait().exited(2).said(cause).said(library);
        }
        sandbox.copy(stand_in::libraries(stand_in::KERNELS).join("libcuda.so"), "libraries");
    }
}

#[test]
fn verdicts_are_the_cpus_however_little_memory_is_free() {
    let (sandbox, run) = (Sandbox::new(), format!("{DIGITS} --eps 0.01,0.04 --limit 200"));
    sandbox.ok(&format!("{run} --out cpu"));
    let on_gpu = |out: &str, settings| {
        let arguments = format!("{run} --device cuda --threads 4 --out {out}");
        start_on_gpu(&sandbox, &arguments, settings).wait().exited(0)
    };
    on_gpu("roomy", "");
    assert_eq!(sandbox.verdicts("roomy"), sandbox.verdicts("cpu"));
    assert_ne!(sandbox.read("roomy/results.csv"), sandbox.read("cpu/results.csv"));
    on_gpu("tight", "MEMORY=500000");
    sandbox.assert_same_results("tight", "roomy");
    on_gpu("none", "MEMORY=10000").said("too large to screen on the GPU");
    sandbox.assert_same_results("none", "cpu");

    let predict = "predict digits.model --data digits.csv";
    let predicted =
        start_on_gpu(&sandbox, &format!("{predict} --device cuda"), "").wait().exited(0);
    assert_eq!(predicted.stdout, sandbox.ok(predict).stdout);
}

#[test]
fn a_failing_gpu_leaves_a_run_that_the_cpu_finishes() {
    let (sandbox, run) = (Sandbox::new(), format!("{DIGITS} --eps 0.01,0.04 --limit 60"));
    sandbox.ok(&format!("{run} --out cpu"));
    for (settings, cause) in [
        ("FAULT=project:1", "illegal memory access"),
        ("FAULT=sum_values:2", "illegal memory access"),
        ("FAULT=falls:6", "illegal memory access"),
        ("SKIP=falls", "bounds disagree with the CPU's"),
    ] {
        let (out, arguments) = (settings, format!("{run} --device cuda --out {settings}"));
        start_on_gpu(&sandbox, &arguments, settings).wait().exited(3).said(cause);
        assert!(!sandbox.verdicts(out).contains('e'), "{settings}");
        sandbox.ok(&format!("{run} --out {out}"));
        assert_eq!(sandbox.verdicts(out), sandbox.verdicts("cpu"), "{settings}");
    }
    let refused = start_on_gpu(&sandbox, &format!("{run} --device cuda"), "SKIP=product");
    refused.wait().exited(2).said("products disagree with the CPU's");
}

/// The model is just large enough for the attack's and first order's products to pay.
#[test]
fn the_ladder_sends_a_large_models_products_and_outlives_their_failure() {
    let (sandbox, mut random) = (Sandbox::new(), SmallRng::seed_from_u64(0));
    let mut line = |first: i32| {
        let entries = (1..=500).map(|j| format!(" {j}:{}", random.random_range(1..10)));
        format!("{first}{}\n", entries.collect::<String>())
    };
    let head = "svm_type c_svc\nkernel_type rbf\ngamma 0.0002\nnr_class 2\ntotal_sv 600\nrho 0\n\
        label 1 -1\nnr_sv 300 300\nSV\n";
    let vectors: Vec<_> = (0..600).map(|i| line(if i < 300 { 1 } else { -1 })).collect();
    sandbox.write("large.model", head.to_owned() + &vectors.concat());
    sandbox.write("large.txt", vectors[298..302].concat());
    let run = "verify large.model --data large.txt --eps 0.0001,2 --threads 1";
    sandbox.ok(&format!("{run} --out cpu"));
    let on_gpu = |out: &str, settings| {
        start_on_gpu(&sandbox, &format!("{run} --device cuda --out {out}"), settings).wait()
    };
    on_gpu("gpu", "").exited(0);
    assert_eq!(sandbox.verdicts("gpu"), sandbox.verdicts("cpu"));
    on_gpu("skipped", "SKIP=sum_slopes").exited(3).said("products disagree with the CPU's");
    on_gpu("failed", "FAULT=sum_slopes:8").exited(3).said("illegal memory access");
    sandbox.ok(&format!("{run} --out failed"));
    assert_eq!(sandbox.verdicts("failed"), sandbox.verdicts("cpu"));
}

/// One run takes the models in turn, so each is also unloaded.
#[test]
fn pipelines_and_unusual_models_get_the_cpus_verdicts() {
    let sandbox = Sandbox::new();
    sandbox.copy("tests/fixtures", "in");
    for (out, models, data) in [
        ("a", "binary-one-label binary-degree-0 binary-sigmoid", "binary"),
        (
            "b",
            "runtimes/onnx-polynomial runtimes/onnx-scalers runtimes/onnx-svd",
            "runtimes/points",
        ),
        (
            "c",
            "runtimes/onnx-one-class runtimes/onnx-selected runtimes/onnx-linear-svc",
            "runtimes/points",
        ),
    ] {
        let models: Vec<_> = models.split(' ').map(|name| format!("in/{name}.model")).collect();
        let run = format!("verify {} --data in/{data}.csv --eps 0.01 --limit 30", models.join(" "));
        sandbox.ok(&format!("{run} --out {out}-cpu"));
        start_on_gpu(&sandbox, &format!("{run} --device cuda --out {out}"), "").wait().exited(0);
        assert_eq!(sandbox.verdicts(out), sandbox.verdicts(&format!("{out}-cpu")));
    }
}
