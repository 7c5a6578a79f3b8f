//! The tests in [`on_device`] use whichever driver is on the library path. Here they run against a
//! stand-in, which runs the real kernels on the CPU.

mod on_device;
#[path = "../../../../cuda/tests/stand_in/mod.rs"]
mod stand_in;

use std::process::{Command, Output};
use std::sync::Arc;

use crate::Gpu;

/// Runs the ignored tests under `gpu::` that begin with `filter`. `fault` is a kernel and a launch.
fn run_on_stand_in(kernels: &str, filter: &str, fault: &str) -> Output {
    let mut tests = Command::new(std::env::current_exe().unwrap());
    tests.args(["--ignored", &format!("gpu::{filter}")]).env("STAND_IN_FAULT", fault);
    let libraries = stand_in::libraries(kernels);
    tests.env("LD_LIBRARY_PATH", &libraries).env("XDG_CACHE_HOME", &libraries);
    let output = tests.output().unwrap();
    assert!(!String::from_utf8_lossy(&output.stdout).contains("running 0 tests"));
    output
}

fn assert_passes(filter: &str, fault: &str) {
    let Output { status, stdout, .. } = run_on_stand_in(stand_in::KERNELS, filter, fault);
    assert!(status.success(), "{fault} {status}\n{}", String::from_utf8_lossy(&stdout));
}

#[test]
fn the_kernels_pass_on_the_stand_in() {
    assert_passes("on_device", "");
}

/// Each fault comes after the GPU's self-test, and fills its memory with rubbish.
#[test]
fn the_cpu_takes_over_an_operation_that_fails() {
    let launches = "sum_slopes:7 sum_slopes:10 form_slopes:2 product:8 product:10 factorise:4 \
        substitute:4 substitute:7";
    launches.split(' ').for_each(|fault| assert_passes("with_a_fault", fault));
}

#[test]
#[ignore = "needs a driver that fails"]
fn with_a_fault() {
    let mut gpu = Gpu::open(0).unwrap();
    gpu.is_eager = true;
    let gpu = Arc::new(gpu);
    let results = |gpu| on_device::algebra::exact_results(gpu, [40, 70], 0);
    assert!(results(Some(&gpu)) == results(None) && gpu.fault().is_some());
}

#[test]
#[ignore = "compiles the kernels many times"]
fn a_broken_kernel_fails_a_test() {
    the_kernels_pass_on_the_stand_in();
    let breakages = [
        ("box.span * vector.dot_error + size", "size", "screen"),
        ("sums[ARGUMENT_ERROR] +=", "sums[ARGUMENT_ERROR] *=", "screen"),
        ("sums[SLOPE_NORM] +=", "sums[SLOPE_NORM] *=", "screen"),
        ("sums[MAGNITUDE] +=", "sums[MAGNITUDE] *=", "screen"),
        ("(point - origin) - sag", "(point - origin) + sag", "screen"),
        ("most.value) + underflow + overflow", "most.value) + underflow", "screen"),
        ("gradient + bias_slope", "gradient - bias_slope", "screen"),
        ("entry : fabsf(entry)", "entry : entry", "screen"),
        ("bias > 0 ? 0 : box.depth", "bias > 0 ? box.depth : 0", "screen"),
        (
            "[threadIdx.x] = parts[i];\n        __syncthreads();",
            "[threadIdx.x] = parts[i];",
            "screen",
        ),
        ("i < count && k < depth", "k < depth", "screen"),
        ("* p.weights.at(0, k)", "* fabs(p.weights.at(0, k))", "algebra"),
        ("across > down) return", "across != down) return", "algebra"),
        ("STORE_SQUARE ? sum * sum", "STORE_SQUARE ? sum * fabs(sum)", "algebra"),
        ("= sqrt(rest);", "= sqrt(fabs(rest));", "algebra"),
        ("= sqrt(rest);\n        __syncthreads();", "= sqrt(rest);", "algebra"),
        ("x[j] = rest / lower[j][j]", "x[j] = float(rest / lower[j][j])", "algebra"),
        ("if (row >= p.rows.rows) return;", "", "algebra"),
        ("parts[slot][part] = sum;\n    __syncthreads();", "parts[slot][part] = sum;", "algebra"),
        ("other < PARTS; other++", "other < PARTS - 1; other++", "algebra"),
        ("request.first_sum + at", "at", "algebra"),
        ("is_given ? d.other(1 + j)", "is_given ? d.other(j)", "algebra"),
        ("move -= step_square", "move += step_square", "subgradient"),
        (
            "pass<true>(n, adam);\n        grid_barrier(n.counters, arrivals);",
            "pass<true>(n, adam);",
            "subgradient",
        ),
    ];
    let passes = |&(right, wrong, filter): &(&str, &str, &str)| {
        assert_eq!(stand_in::KERNELS.matches(right).count(), 1, "{right}");
        let kernels = stand_in::KERNELS.replace(right, wrong);
        run_on_stand_in(&kernels, &format!("on_device::{filter}"), "").status.success()
    };
    let unnoticed: Vec<_> = breakages.into_iter().filter(passes).collect();
    assert!(unnoticed.is_empty(), "{unnoticed:?}");
}
