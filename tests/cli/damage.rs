//! A damaged store or a full disk gives a clear error or recomputed tasks, and nothing else.

use std::fs;
use std::process::Command;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::support::{DIGITS, Process, Sandbox};

/// `SVMCERT_DAMAGE_TRIALS=1000 cargo test --test cli damage` tries more.
fn trials() -> u64 {
    std::env::var("SVMCERT_DAMAGE_TRIALS").map_or(20, |count| count.parse().unwrap())
}

/// Resumes copies of a finished run, each with one of its store's files changed by `damage`.
fn resume_after(damage: impl Fn(&mut Vec<u8>, &mut SmallRng)) {
    let sandbox = Sandbox::new();
    let run = format!("{DIGITS} --eps 0.05,0.1 --threads 1");
    // Several openings leave the store with a snapshot and with several records.
    for limit in [20, 40, 60] {
        sandbox.ok(&format!("{run} --limit {limit} --out whole"));
    }
    let (mut refused, mut recomputed) = (0, 0);
    for seed in 0..trials() {
        let (mut rng, out) = (SmallRng::seed_from_u64(seed), format!("seed-{seed}"));
        sandbox.copy(sandbox.path("whole"), &out);
        let store = sandbox.path(&out).join("svmcert-state/store");
        let mut files: Vec<_> = fs::read_dir(&store).unwrap().map(|f| f.unwrap().path()).collect();
        files.retain(|file| file.is_file() && file.metadata().unwrap().len() > 0);
        files.sort();
        let other = files.swap_remove(rng.random_range(0..files.len()));
        let file = if seed % 4 == 0 { other } else { store.join("db") };
        let mut bytes = fs::read(&file).unwrap();
        damage(&mut bytes, &mut rng);
        fs::write(file, bytes).unwrap();

        let resume = format!("{run} --limit 60 --out {out}");
        let mut outcome = sandbox.run(&resume);
        if outcome.code != Some(0) {
            outcome.exited(2).said("damaged").said(&out);
            refused += 1;
            fs::remove_dir_all(store).unwrap();
            outcome = sandbox.run(&resume);
        } else if !outcome.stderr.contains("reusing 120 of") {
            recomputed += 1;
        }
        outcome.exited(0);
        sandbox.assert_same_results(&out, "whole");
        fs::remove_dir_all(sandbox.path(&out)).unwrap();
    }
    println!("{} trials: {refused} refused, {recomputed} recomputed", trials());
    assert!(refused + recomputed > 0, "no damage hit anything");
}

/// A position near a byte that is not zero, since most of sled's file is padding.
fn used_position(bytes: &[u8], rng: &mut SmallRng) -> usize {
    let used: Vec<usize> = (0..bytes.len()).filter(|&at| bytes[at] != 0).collect();
    used[rng.random_range(0..used.len())].saturating_sub(rng.random_range(0..4))
}

#[test]
fn flipped_bits() {
    resume_after(|bytes, rng| {
        let position = used_position(bytes, rng);
        bytes[position] ^= 1 << rng.random_range(0..8);
    });
}

#[test]
fn truncated_files() {
    resume_after(|bytes, rng| bytes.truncate(used_position(bytes, rng)));
}

#[test]
fn a_full_disk_is_an_error_and_the_run_resumes_once_there_is_room() {
    let sandbox = Sandbox::new();
    let run = format!("{DIGITS} --eps 0.05,0.1 --limit 200");
    sandbox.ok(&format!("{run} --out whole"));
    for blocks in [1, 8, 40, 90] {
        // A limit on the size of files makes writes fail as a full disk does, without privileges.
        let svmcert = env!("CARGO_BIN_EXE_svmcert");
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" {run} --out {blocks}");
        let mut limited = Command::new("sh");
        limited.args(["-c", &script, svmcert]).current_dir(sandbox.path(""));
        Process::start(limited).wait().exited(3).said("too large");
        assert!(!sandbox.path(&format!("{blocks}/summary.json")).exists());
        sandbox.ok(&format!("{run} --out {blocks}"));
        sandbox.assert_same_results(&blocks.to_string(), "whole");
    }
}

#[test]
fn a_store_opens_again_as_soon_as_it_is_closed() {
    let sandbox = Sandbox::new();
    let reopen = |name: &str| {
        for round in 0..100 {
            let store = svmcert_store::Store::open(&sandbox.path(name)).unwrap();
            store.save(b"slot", &[round]).unwrap();
        }
    };
    // Busy cores make sled's own threads the last to let go of its file.
    std::thread::scope(|scope| {
        for name in ["a", "b", "c", "d"] {
            scope.spawn(move || reopen(name));
        }
    });
}
