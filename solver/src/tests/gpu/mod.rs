//! The tests in [`on_device`] use whichever driver is on the library path. Here they run against a
//! stand-in, which runs the real kernels on the CPU.

mod on_device;
#[path = "../../../../cuda/tests/stand_in/mod.rs"]
mod stand_in;

use std::process::{Command, Output};

fn run_on_stand_in(kernels: &str, filter: &str) -> Output {
    let mut tests = Command::new(std::env::current_exe().unwrap());
    tests.args(["--ignored", &format!("gpu::on_device::{filter}")]);
    let libraries = stand_in::libraries(kernels);
    tests.env("LD_LIBRARY_PATH", &libraries).env("XDG_CACHE_HOME", &libraries);
    let output = tests.output().unwrap();
    assert!(!String::from_utf8_lossy(&output.stdout).contains("running 0 tests"));
    output
}

#[test]
fn the_kernels_pass_on_the_stand_in() {
    let Output { status, stdout, .. } = run_on_stand_in(stand_in::KERNELS, "");
    assert!(status.success(), "{status}\n{}", String::from_utf8_lossy(&stdout));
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
        ("* u.weights[k]", "* fabs(u.weights[k])", "second_order"),
        ("move -= step_square", "move += step_square", "subgradient"),
        (
            "pass<true>(n, adam);\n        grid_barrier(n.counters, arrivals);",
            "pass<true>(n, adam);",
            "subgradient",
        ),
    ];
    let passes = |&(right, wrong, filter): &(&str, &str, &str)| {
        assert_eq!(stand_in::KERNELS.matches(right).count(), 1, "{right}");
        run_on_stand_in(&stand_in::KERNELS.replace(right, wrong), filter).status.success()
    };
    let unnoticed: Vec<_> = breakages.into_iter().filter(passes).collect();
    assert!(unnoticed.is_empty(), "{unnoticed:?}");
}
