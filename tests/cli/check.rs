//! `--certificates` and `check`, on honest runs and on forged ones.

use std::fs;

use prost::Message;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};
use svmcert_proto::v1::attempt::{Rung, Verdict};
use svmcert_proto::v1::{Attempt, Progress};

use crate::support::{DIGITS, Outcome, Sandbox, WAVE};
use crate::tables::STAFF;

/// Its verdicts are rr, rr, rv and rv.
const LINE: &str = "verify line.model --data points.csv --eps 0.05,0.2";
const FILE: &str = "run/certificates.bin";
const HEADER: &[u8] = b"svmcert-certificates\x01\0\0\0";

fn certified(command: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_wave(6);
    sandbox.ok(&format!("{command} --certificates --out run"));
    sandbox
}

impl Sandbox {
    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Checks the run while one file has other contents.
    fn check_with(&self, name: &str, contents: impl AsRef<[u8]>) -> Outcome {
        let before = self.bytes(name);
        assert!(before != contents.as_ref(), "{name} is unchanged");
        self.write(name, contents);
        let outcome = self.run("check run");
        self.write(name, before);
        outcome
    }

    #[track_caller]
    fn rejects(&self, name: &str, from: &str, to: &str) -> Outcome {
        self.check_with(name, self.read(name).replacen(from, to, 1)).exited(1)
    }

    /// The file's records, read as its documentation says.
    fn records(&self) -> Vec<Progress> {
        let (bytes, mut records) = (self.bytes(FILE), Vec::new());
        let mut rest = bytes.strip_prefix(HEADER).unwrap();
        while let Some((length, tail)) = rest.split_first_chunk() {
            let record;
            (record, rest) = tail[4..].split_at(u32::from_le_bytes(*length) as usize);
            assert_eq!(tail[..4], crc32(record).to_le_bytes());
            records.push(Progress::decode(record).unwrap());
        }
        records
    }
}

fn crc32(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| (crc >> 1) ^ (0xedb8_8320 * (crc & 1));
    !bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift))
}

fn file_of(records: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    let framed = records.into_iter().flat_map(|record| {
        [[record.len() as u32, crc32(&record)].map(u32::to_le_bytes).concat(), record].concat()
    });
    HEADER.iter().copied().chain(framed).collect()
}

#[test]
fn every_kind_of_run_is_confirmed() {
    let digits = format!("{DIGITS} --limit 6");
    for command in [
        format!("{digits} --eps 0.02,0.12,0.3"),
        format!("{digits} --eps 0.5 --norm 2 --classes 4,9 --arithmetic exact"),
        format!("{digits} --eps 0.3 --frame 8,8,1,1 --method first-order"),
        format!("{digits} --eps 0.01 --method subgradient --max-steps 500"),
        "radius line.model slow.model --data points.csv --max-eps 0.4 --clip -inf,2".to_owned(),
        format!("{LINE} --threshold 0.25"),
        format!("verify {WAVE} --eps 0.02,0.1,0.3 --within 1"),
        format!("bounds {WAVE} --eps 0,0.05"),
    ] {
        let outcome = certified(&command).ok("check run").printed("Confirmed: ");
        assert!(!outcome.stdout.contains("not checked"), "{command}: {outcome:?}");
    }
    let totals = "Confirmed: 4 predictions, 4 proofs, 2 counterexamples, and every row and total.";
    certified(LINE).ok("check run").printed(totals);
}

#[test]
fn runs_on_tables_are_confirmed() {
    let sandbox = Sandbox::staff();
    sandbox.ok(&format!("{STAFF} --data staff.csv --integers age --certificates --out run"));
    sandbox.ok("check run");
    sandbox
        .rejects("run/counterexamples.csv", ",age,", ",job,")
        .printed("field age: the row is missing");

    sandbox.write("d.csv", "who,team,u,v,label\nann,a,5,1,1\nbo,b,,1,1\ncy,b,4,1.25,1\n");
    let table = "line.model --data d.csv --id-column who --group-by team --skip-incomplete";
    let job = format!("{table} --vary u=1,v=1% --integers u --eps 7/4,2 --certificates");
    sandbox.ok(&format!("bounds {job} --out ranges"));
    sandbox.ok("check ranges");
    fs::remove_dir_all(sandbox.path("run")).unwrap();
    sandbox.ok(&format!("verify {job} --out run"));
    sandbox.ok("check run").printed("Confirmed: 2 predictions");
    sandbox.rejects("run/results.csv", ",cy,", ",bo,").printed("sample 2, eps 1.75: id is bo");
    sandbox.rejects("run/results.csv", ",ann,a", ",ann,b").printed("group is b");
}

#[test]
fn sparse_counterexamples_are_read_from_their_file() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{} --certificates --out run", sandbox.sparse_job()));
    sandbox.ok("check run").printed("20 counterexamples");
    sandbox.ok(&format!("{} --out other", sandbox.sparse_job().replace("0.01", "0.5")));
    let (name, far) = ("run/counterexamples.npz", sandbox.bytes("other/counterexamples.npz"));
    sandbox.check_with(name, &far).exited(1).printed("sample 19: `vulnerable` from eps 0.01");
    sandbox.check_with(name, &far[..far.len() / 2]).exited(1).printed("counterexamples.npz");
}

#[test]
fn adding_the_option_fills_in_what_is_missing_and_other_radii_reuse_it() {
    let (sandbox, job) = (Sandbox::new(), format!("{DIGITS} --limit 10 --out run"));
    sandbox.ok(&format!("{job} --eps 0.12"));
    let verdicts = sandbox.verdicts("run");
    sandbox.run("check run").exited(2).said("Repeat it with --certificates");
    let filled = sandbox.ok(&format!("{job} --eps 0.12 --certificates")).said("reusing");
    assert!(!filled.stderr.contains("reusing 10 of"), "every proof was the screen's");
    assert_eq!(sandbox.verdicts("run"), verdicts);
    sandbox.ok("check run");
    let file = sandbox.bytes(FILE);

    sandbox.ok(&format!("{job} --eps 0.12"));
    assert!(!sandbox.path(FILE).exists());
    sandbox.ok(&format!("{job} --eps 0.12 --certificates")).said("reusing 10 of 10");
    assert!(sandbox.bytes(FILE) == file);
    sandbox.ok(&format!("{job} --eps 0.11,0.13 --certificates"));
    fs::remove_dir_all(sandbox.path("run/svmcert-state")).unwrap();
    sandbox.ok("check run");
}

#[test]
fn forged_rows_are_named() {
    let (sandbox, name) = (certified(LINE), "run/results.csv");
    let text = sandbox.read(name);
    let row = |at| format!("{}\n", text.lines().nth(at).unwrap());
    for (from, to, message) in [
        ("vulnerable", "robust", "sample 2, eps 0.2: verdict is robust, but"),
        ("robust", "vulnerable", "sample 0, eps 0.05: verdict is vulnerable"),
        ("line,1,0.2,2,2", "line,1,0.2,2,1", "sample 1, eps 0.2: predicted is 1"),
        ("line,3,0.05,1,2", "line,3,0.05,2,2", "sample 3, eps 0.05: label is 2"),
        ("line,1,0.2,", "line,1,0.7,", "sample 1, eps 0.7: the row is repeated, or not the run's"),
        (&row(3), "", "sample 1, eps 0.05: the row is missing"),
        (&row(3), &row(3).repeat(2), "sample 1, eps 0.05: the row is repeated"),
        (&(row(1) + &row(2)), &(row(2) + &row(1)), "not in the order"),
        ("verdict", "outcome", "its header is not"),
    ] {
        let outcome = sandbox.rejects(name, from, to).printed(message);
        assert!(outcome.stdout.lines().count() <= 5, "other rows are named: {outcome:?}");
    }
    let resaved = format!("\u{feff}{}", text.replace('\n', "\r\n").replace(",0.2,", ",0.20,"));
    sandbox.check_with(name, resaved).exited(0);
    sandbox.rejects("run/report.html", "50.00%", "99.00%").printed("report.html");
    sandbox.write("run/radii.csv", "");
    sandbox.run("check run").exited(1).printed("radii.csv: the run did not write");

    let sandbox = certified("radius line.model --data points.csv --max-eps 1 --tolerance 0.2");
    sandbox.rejects("run/radii.csv", "0.2,0.4", "0.3,0.4").printed("sample 0: largest_proved");
    sandbox.rejects("run/curve.csv", "line,0.2,2", "line,0.2,3").printed("eps 0.2: robust is 3");
    let sandbox = certified(&format!("bounds {WAVE} --eps 0.05"));
    let [lower, least] = ["lower", "least"].map(|end| sandbox.column("run/bounds.csv", end));
    sandbox.rejects("run/bounds.csv", &lower[4], &least[4]).printed("sample 4, eps 0.05: lower");
}

#[test]
fn edited_totals_and_options_fail() {
    let sandbox = certified(LINE);
    let summary: Value = serde_json::from_str(&sandbox.read("run/summary.json")).unwrap();
    for (place, value, message) in [
        ("/classifiers/0/rows/1/robust", json!(3), "classifiers[0].rows[1].robust is 3"),
        ("/classifiers/0/rows/1/certified_accuracy", json!(75.0), "certified_accuracy is 75"),
        ("/classifiers/0/correct", json!("all"), "correct"),
        ("/classifiers/0/rows", json!([]), "the length of"),
        ("/radii/1", json!(0.3), "radii[1] is 0.3"),
        ("/region/description", json!("everywhere"), "region.description"),
        ("/inputs/0/path", json!("slow.model"), "inputs[0].path"),
        ("/options/radii/values/1", json!(0.3), "eps 0.3: the row is missing"),
        ("/options/limit", json!(2), "holds more than the run's samples"),
        ("/options/region/norm", json!("One"), "`vulnerable` from eps 0.2 is not confirmed"),
    ] {
        let mut edited = summary.clone();
        *edited.pointer_mut(place).unwrap() = value;
        sandbox.check_with("run/summary.json", edited.to_string()).exited(1).printed(message);
    }
}

#[test]
fn the_users_own_files_decide() {
    let sandbox = certified(&format!("{LINE} --classes 1,2"));
    let shifted = sandbox.read("line.model").replace("rho 0", "rho 0.25");
    sandbox.write("other.model", &shifted);
    let swapped = sandbox.run("check run --model other.model").exited(1);
    let swapped = swapped.printed("the model is not the one that the run read");
    swapped.printed("sample 0: `robust` up to eps 0.2 is not confirmed");
    sandbox.check_with("line.model", shifted).exited(1);
    sandbox.rejects("points.csv", "0.125", "0.1251").printed("the data is not the one");

    fs::rename(sandbox.path("line.model"), sandbox.path("mine")).unwrap();
    fs::rename(sandbox.path("points.csv"), sandbox.path("mine.csv")).unwrap();
    sandbox.run("check run").exited(2).said("or pass --model");
    sandbox.ok("check run --model mine --data mine.csv");
    sandbox.run("check run --model mine --model mine").exited(2).said("has 1 models");
    sandbox.run("check nowhere").exited(2).said("summary.json");
    sandbox.check_with("run/summary.json", "{").exited(2);
    sandbox.run("verify mine --data mine.csv --eps 0 --certificates").exited(2).said("--out");
}

/// Each of these has the right checksums, so only the checker stands in its way.
#[test]
fn false_claims_in_the_certificates_fail() {
    let sandbox = certified(LINE);
    let forged = |at: usize, edit: &dyn Fn(&mut Progress)| {
        let mut records = sandbox.records();
        edit(&mut records[at]);
        sandbox.check_with(FILE, file_of(records.iter().map(Message::encode_to_vec))).exited(1)
    };
    let (verdict, rung) = (Some(Verdict::Robust(1.0)), Rung::Screen.into());
    let proof = Attempt { eps: 0.3, verdict, rung, ..Attempt::default() };
    forged(0, &|own| own.attempts = vec![proof.clone()])
        .printed("sample 0: `robust` up to eps 0.3");
    forged(1, &|own| own.predicted = Some(0)).printed("sample 1: the prediction is not confirmed");
    forged(1, &|own| own.predicted = Some(9)).printed("not one of the model's");
    forged(2, &|own| own.attempts.push(proof.clone())).printed("a proof and a counterexample");
    forged(3, &|own| own.sample = 2).printed("the record is of sample 2");

    let mut points = sandbox.bytes("run/counterexamples.npy");
    points[128..144].copy_from_slice(&[0.6875_f64, 0.25].map(f64::to_le_bytes).concat());
    let harmless = sandbox.check_with("run/counterexamples.npy", points).exited(1);
    harmless.printed("sample 2: `vulnerable` from eps 0.2 is not confirmed");
}

#[test]
fn damaged_and_hostile_files_fail_without_a_panic() {
    let sandbox = certified(&format!("verify {WAVE} --eps 0.05,0.3 --within 1"));
    let (file, mut rng) = (sandbox.bytes(FILE), SmallRng::seed_from_u64(0));
    let many_attempts = file_of([[6 << 3 | 2, 0].repeat(1 << 20)]);
    let endless = [HEADER, &[0xff, 0xff, 0xff, 0x3f, 0, 0, 0, 0]].concat();
    let newer = [&HEADER[..20], &[2], &file[21..]].concat();
    for hostile in [Vec::new(), many_attempts, endless, newer, [&file[..], &[0]].concat()] {
        sandbox.check_with(FILE, hostile).exited(1).printed("certificates.bin");
    }
    for _ in 0..20 {
        let (mut flipped, at) = (file.clone(), rng.random_range(0..file.len()));
        flipped[at] ^= 1 << rng.random_range(0..8);
        sandbox.check_with(FILE, flipped).exited(1);
        sandbox.check_with(FILE, &file[..at]).exited(1);
    }
    // With its checksum mended, a change may leave every claim true.
    for _ in 0..60 {
        let mut records: Vec<_> = sandbox.records().iter().map(Message::encode_to_vec).collect();
        let record = &mut records[rng.random_range(0..6)];
        let at = rng.random_range(0..record.len().min(400));
        record[at] ^= rng.random_range(1..=255);
        let outcome = sandbox.check_with(FILE, file_of(records));
        let code = i32::from(!outcome.stdout.contains("Confirmed: "));
        outcome.exited(code);
    }
    let points = sandbox.bytes("run/counterexamples.npy");
    sandbox.check_with("run/counterexamples.npy", &points[..points.len() - 1]).exited(1);
    fs::remove_file(sandbox.path(FILE)).unwrap();
    sandbox.run("check run").exited(1).printed("certificates.bin");
}

#[test]
fn an_audit_can_require_a_check() {
    let sandbox = Sandbox::new();
    let check = "[[check]]\nmodel = 'digits.model'\ndata = 'digits.csv'\neps = 0.12\nlimit = 10\n\
        clip = [0, 1]\nmax_drop = 0\n";
    sandbox.write("audit.toml", check);
    sandbox.ok("audit audit.toml --out out --accept");
    sandbox.write("audit.toml", format!("{check}certificates = true"));
    for reused in ["reusing", "reusing 10 of 10"] {
        sandbox.ok("audit audit.toml --out out").said(reused).printed("passed    certificates");
    }
    sandbox.ok("check out/latest").printed("report.html was not checked");
}

#[test]
fn an_interrupted_run_is_confirmed_as_far_as_it_got() {
    let sandbox = Sandbox::new();
    let job = format!("{} --certificates --out run", crate::support::LONG_TASK);
    sandbox.run(&format!("{job} --max-steps 1e12 --deadline 1s")).exited(3);
    sandbox.ok("check run").printed("The run is incomplete");
}
