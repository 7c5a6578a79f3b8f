//! Workers on the stand-in GPU, beside workers on the CPU.

use super::{CLIENT, Cluster};
use crate::gpu::start_on_gpu;
use crate::support::{DIGITS, LONG_TASK, Process};

fn gpu_worker(cluster: &Cluster, settings: &str) -> Process {
    let arguments = "worker --cluster state/worker.access --threads 1 --device cuda -vv";
    start_on_gpu(&cluster.sandbox, arguments, settings)
}

#[test]
fn a_job_is_split_between_a_gpu_and_a_cpu() {
    let (cluster, job) = (Cluster::start(""), format!("{DIGITS} --eps 0.01,0.06"));
    cluster.sandbox.ok(&format!("{job} --out local"));
    let workers = [gpu_worker(&cluster, ""), cluster.worker()];
    workers.iter().for_each(|worker| worker.wait_for_log("started a worker"));
    cluster.sandbox.ok(&format!("{job} {CLIENT} --out remote"));
    assert!(workers.iter().all(|worker| worker.log().contains("took a batch")));
    assert_eq!(cluster.sandbox.verdicts("remote"), cluster.sandbox.verdicts("local"));
}

#[test]
fn a_gpu_that_fails_hands_back_its_tasks() {
    let (cluster, job) = (Cluster::start(""), format!("{DIGITS} --eps 0.01,0.04 --limit 100"));
    cluster.sandbox.ok(&format!("{job} --out local"));
    let client = cluster.sandbox.start(&format!("{job} {CLIENT} --out remote"));
    let failed = gpu_worker(&cluster, "FAULT=gradients:20").wait();
    failed.exited(3).said("the GPU failed").said("handed_over=true");
    cluster.wait_until_under_way();
    let _worker = cluster.worker();
    client.wait().exited(0);
    assert_eq!(cluster.sandbox.verdicts("remote"), cluster.sandbox.verdicts("local"));
    assert!(!cluster.coordinator().log().contains("a lease ran out"));
}

#[test]
fn an_ascent_moves_from_a_gpu_to_a_cpu() {
    let (cluster, task) = (Cluster::start(""), format!("{LONG_TASK} --max-steps 600"));
    // With this many copies of its vectors, the model's steps are worth a GPU.
    let model = cluster
        .sandbox
        .read("slow.model")
        .replace("sv 2", "sv 800")
        .replace("sv 1 1", "sv 400 400");
    let copies = |line: &str| line.repeat(if line.contains(':') { 400 } else { 1 });
    cluster.sandbox.write(
        "slow.model",
        model.replace("100 ", "0.25 ").split_inclusive('\n').map(copies).collect::<String>(),
    );
    cluster.sandbox.ok(&format!("{task} --out local"));
    let client = cluster.sandbox.start(&format!("{task} {CLIENT} --out remote"));
    gpu_worker(&cluster, "FAULT=ascend:7").wait().exited(3).said("made a checkpoint");
    let worker = cluster.worker();
    client.wait().exited(0);
    worker.wait_for_log("resumed=true");
    let [local, remote] = ["local", "remote"].map(|out| {
        let cell = |name| cluster.sandbox.column(&format!("{out}/results.csv"), name).remove(0);
        (cell("verdict"), cell("steps"), cell("lower").parse::<f64>().unwrap())
    });
    assert_eq!((&local.0, &local.1), (&remote.0, &remote.1));
    assert!((local.2 - remote.2).abs() < 0.05 * local.2.abs(), "{local:?} {remote:?}");
}
