//! A temporary folder with some inputs, and processes that run in it.

mod process;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use svmcert_store::Store;
use tempfile::TempDir;

pub use process::{Outcome, Process};

/// f(x) = x₁ − 2x₂, so a sample is robust at ε exactly when |f| > 3ε.
const LINE: &str = "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 0\n\
    label 1 2\nnr_sv 1 1\nSV\n1 1:1\n-2 2:1\n";
/// Their scores are 0.75, −1.5, 0.1875 and −0.375. The last is misclassified.
const POINTS: &str = "1,1,0.125\n2,0.5,1\n1,0.6875,0.25\n1,0.125,0.25\n";
/// Robust, but not provably by the subgradient method, which therefore takes every step it may.
const SLOW: &str = "svm_type c_svc\nkernel_type rbf\ngamma 1\nnr_class 2\ntotal_sv 2\nrho -0.5\n\
    label 1 2\nnr_sv 1 1\nSV\n100 1:0.5 2:0.5\n-100 1:0.501 2:0.5\n";

/// Takes as long as its `--max-steps`, up to a microsecond each.
pub const LONG_TASK: &str =
    "verify slow.model --data points.csv --limit 1 --eps 0.5 --method subgradient --theta 0";
/// A model and its data from [`Sandbox::write_wave`].
pub const WAVE: &str = "wave.model --data wave.csv";
/// A second or so of varied work.
pub const DIGITS: &str = "verify digits.model --data digits.csv --clip 0,1";

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Polls until `check` gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    while Instant::now() < deadline {
        if let Some(value) = check() {
            return value;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    panic!("timed out waiting for {what}");
}

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        for (name, text) in [("line.model", LINE), ("points.csv", POINTS), ("slow.model", SLOW)] {
            sandbox.write(name, text);
        }
        sandbox.copy("examples/digits.model", "digits.model");
        sandbox.copy("examples/digits-test.csv", "digits.csv");
        sandbox
    }

    /// With the files of one folder of `tests/cases` too.
    pub fn case(name: &str) -> Self {
        let sandbox = Self::new();
        sandbox.copy(format!("tests/cases/{name}/."), ".");
        sandbox
    }

    /// With the made-up staff table of `tests/fixtures/tables` too.
    pub fn staff() -> Self {
        let sandbox = Self::new();
        sandbox.copy("tests/fixtures/tables/.", ".");
        sandbox
    }

    /// Writes `wave.model`, an RBF regressor, and `wave.csv`, with samples and their targets.
    pub fn write_wave(&self, samples: usize) {
        let spread = |k: usize, j: usize| (k as f64 * [0.618, 0.414, 0.732, 0.236][j]).fract();
        let mut model =
            "svm_type epsilon_svr\nkernel_type rbf\ngamma 4\nnr_class 2\ntotal_sv 60\nrho -3\nSV\n"
                .to_owned();
        for k in 1..=60 {
            let entries: String = (0..4).map(|j| format!(" {}:{}", j + 1, spread(k, j))).collect();
            model += &format!("{}{entries}\n", (k as f64).sin());
        }
        let row =
            |k| format!("3,{}\n", [0, 1, 2, 3].map(|j| spread(k + 99, j).to_string()).join(","));
        self.write("wave.model", model);
        self.write(
            "wave.csv",
            "y,a,b,c,d\n".to_owned() + &(0..samples).map(row).collect::<String>(),
        );
    }

    /// Writes 20 vulnerable samples of 100,000 features, and returns the command that verifies them.
    pub fn sparse_job(&self) -> &str {
        const FEATURES: usize = 100_000;
        let weight = |feature: usize| if feature.is_multiple_of(2) { 1.0 } else { -1.0 };
        let mut model = format!(
            "solver_type L2R_L2LOSS_SVC\nnr_class 2\nlabel 1 2\nnr_feature {FEATURES}\nbias -1\nw\n"
        );
        (0..FEATURES).for_each(|feature| writeln!(model, "{}", weight(feature)).unwrap());
        self.write("wide.model", model);
        let sample =
            |row: usize| format!("1 {}:1 {}:0.5 {FEATURES}:0.25\n", 2 * row + 1, 2 * row + 99);
        self.write("wide.svm", (0..20).map(sample).collect::<String>());
        "verify wide.model --data wide.svm --index-base 1 --eps 0.01"
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Copies a file or folder, named from the repository's root or absolutely.
    pub fn copy(&self, from: impl AsRef<Path>, to: &str) {
        let mut copy = Command::new("cp");
        assert!(
            copy.arg("-R")
                .arg(repository().join(from))
                .arg(self.path(to))
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_svmcert"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub fn start(&self, arguments: &str) -> Process {
        Process::start(self.command(arguments))
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        self.start(arguments).wait()
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> Outcome {
        self.run(arguments).exited(0)
    }

    /// One column of a CSV file that has no quoted cells.
    #[track_caller]
    pub fn column(&self, file: &str, name: &str) -> Vec<String> {
        let text = self.read(file);
        let index = text.lines().next().unwrap().split(',').position(|cell| cell == name).unwrap();
        text.lines().skip(1).map(|line| line.split(',').nth(index).unwrap().to_owned()).collect()
    }

    /// The first letter of each verdict in a run's folder.
    #[track_caller]
    pub fn verdicts(&self, out: &str) -> String {
        self.column(&format!("{out}/results.csv"), "verdict").iter().map(|v| &v[..1]).collect()
    }

    #[track_caller]
    pub fn assert_same_results(&self, out: &str, expected: &str) {
        let own = match self.path(expected).join("bounds.csv").exists() {
            true => ["bounds.csv", "points.npy"],
            false => ["results.csv", "counterexamples.npy"],
        };
        for file in own.into_iter().chain(["summary.json", "report.html"]) {
            let bytes = |folder| fs::read(self.path(folder).join(file)).unwrap();
            assert!(bytes(out) == bytes(expected), "{file} differs between {out} and {expected}");
        }
    }

    /// The only checkpoint in a run's folder, which holds every multiplier and the step count.
    #[track_caller]
    pub fn checkpoint(&self, out: &str) -> Vec<u8> {
        let store = Store::open(&self.path(out).join("svmcert-state/store")).unwrap();
        let mut slots = store.slots(b"s").unwrap();
        slots.retain(|(name, _)| name[16] == b'c');
        assert_eq!(slots.len(), 1);
        store.load(&[b"s", &slots[0].0[..]].concat()).unwrap().unwrap()
    }
}
