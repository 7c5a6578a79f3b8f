//! Whole runs: batching, threads, sweeps, budgets and resuming.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use svmcert_common::{
    Dataset, Findings, Kernel, Model, Progress, Property, Radii, Reason, Region, Settings,
    SparseRows, Verdict,
};

use super::problems::Random;
use crate::{Gpu, Query, Solver, Supervisor};

/// Keeps each sample's latest progress, and asks to stop after being asked `patience` times.
struct Recorder {
    latest: Mutex<BTreeMap<u32, Progress>>,
    patience: usize,
    asked: AtomicUsize,
}

impl Supervisor for Recorder {
    fn should_stop(&self) -> bool {
        self.asked.fetch_add(1, Ordering::Relaxed) >= self.patience
    }

    fn checkpoint_interval(&self) -> Duration {
        Duration::MAX
    }

    fn checkpoint(&self, sample: u32, progress: Progress) {
        self.latest.lock().unwrap().insert(sample, progress);
    }

    fn finish(&self, sample: u32, progress: Progress) {
        self.checkpoint(sample, progress);
    }
}

pub struct Run {
    pub model: Arc<Model>,
    pub data: Dataset,
    pub property: Property,
    pub region: Region,
    pub radii: Radii,
    pub settings: Settings,
    pub gpu: Option<Arc<Gpu>>,
}

impl Run {
    pub fn new(model: Arc<Model>, points: &[Vec<f64>], radii: &[f64]) -> Self {
        let (rows, labels) = (SparseRows::from_dense(points).unwrap(), vec![0; points.len()]);
        let data = Dataset::new(points[0].len(), rows, vec!["0".into()], labels).unwrap();
        let radii = Radii::new(radii.to_vec()).unwrap();
        Self {
            model,
            data,
            property: Property::Label,
            region: Region::default(),
            radii,
            settings: Settings::default(),
            gpu: None,
        }
    }

    pub fn query(&self) -> Query<'_> {
        let Self { data, region, radii, settings, .. } = self;
        Query { data, property: self.property, region, radii, settings }
    }

    pub fn fresh(&self) -> Vec<(u32, Progress)> {
        (0..self.data.points().len() as u32).map(|sample| (sample, Progress::default())).collect()
    }

    pub fn resume(&self, batch: Vec<(u32, Progress)>, patience: usize) -> Vec<(u32, Progress)> {
        let recorder = Recorder { latest: Mutex::default(), patience, asked: AtomicUsize::new(0) };
        let solver = Solver::on(self.gpu.as_ref(), Arc::clone(&self.model), self.data.features());
        solver.solve(self.query(), batch, &recorder);
        recorder.latest.into_inner().unwrap().into_iter().collect()
    }

    pub fn findings(&self) -> Vec<Findings> {
        self.resume(self.fresh(), usize::MAX).into_iter().map(|item| item.1.findings).collect()
    }

    /// Runs each sample alone and stops it every few turns. Also returns the number of stops.
    pub fn findings_with_stops(&self) -> (Vec<Findings>, usize) {
        let mut stops = 0;
        let finish = |mut item: (u32, Progress)| {
            while !item.1.findings.is_finished(&self.radii) {
                item = self.resume(vec![item], 4 + self.radii.len()).remove(0);
                stops += 1;
            }
            item.1.findings.prune();
            item.1.findings
        };
        let findings: Vec<Findings> = self.fresh().into_iter().map(finish).collect();
        let stops = stops - findings.len();
        (findings, stops)
    }
}

/// A run in which many samples need votes and branching.
fn hard_run(seed: u64, radii: &[f64]) -> Run {
    let mut random = Random::new(seed);
    let model = random.model(Kernel::Rbf { gamma: 1.5 }, 4, 30, 4);
    let points: Vec<_> = (0..40).map(|_| random.vector(4)).collect();
    Run::new(model, &points, radii)
}

#[test]
fn results_do_not_depend_on_threads_batches_or_interruptions() {
    let run = hard_run(6, &[0.05, 0.15, 0.3, 0.5]);
    let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let expected = pool(1).install(|| run.findings());
    assert_eq!(pool(3).install(|| run.findings()), expected);
    let (interrupted, stops) = run.findings_with_stops();
    assert_eq!(interrupted, expected);
    assert!(stops > 20, "{stops}");
}

#[test]
fn a_sweep_agrees_with_its_radii_one_at_a_time() {
    let radii: Vec<f64> = (0..12).map(|k| 0.04 * f64::from(k)).collect();
    let swept = hard_run(7, &radii).findings();
    for &eps in &radii {
        for (together, alone) in swept.iter().zip(hard_run(7, &[eps]).findings()) {
            let verdict = |findings: &Findings| findings.answer(eps).unwrap().verdict.name();
            assert_eq!(verdict(together), verdict(&alone));
            let ((lower, upper), (lower_alone, upper_alone)) =
                (together.score_range(eps), alone.score_range(eps));
            assert!(lower.max(lower_alone) <= upper.min(upper_alone));
        }
    }
}

#[test]
fn a_larger_budget_continues_to_the_same_result() {
    let mut run = hard_run(8, &[0.3]);
    let expected = run.findings();
    run.settings.budget = 1e-6;
    let mut batch = run.resume(run.fresh(), usize::MAX);
    let is_out_of_budget = |(_, progress): &&(u32, Progress)| {
        let verdict = &progress.findings.answer(0.3).unwrap().verdict;
        matches!(verdict, Verdict::Unknown(Reason::Budget, _)) && progress.saved.len() == 1
    };
    assert!(batch.iter().filter(is_out_of_budget).count() > 5);
    run.settings = Settings::default();
    batch.iter_mut().for_each(|item| item.1.findings.reopen(&run.settings));
    for ((_, progress), expected) in run.resume(batch, usize::MAX).iter().zip(expected) {
        let verdict = |findings: &Findings| findings.answer(0.3).unwrap().verdict.clone();
        assert_eq!(verdict(&progress.findings).name(), verdict(&expected).name());
    }
}

#[test]
fn a_timeout_ends_a_task_as_unknown() {
    let mut run = hard_run(8, &[0.3]);
    run.settings.timeout = Some(0.0);
    for findings in run.findings() {
        let verdict = &findings.answer(0.3).unwrap().verdict;
        assert!(matches!(verdict, Verdict::Robust(_) | Verdict::Unknown(Reason::Timeout, _)));
    }
}

#[test]
fn a_model_with_one_class_is_robust() {
    let model = super::problems::build(Kernel::Rbf { gamma: 1.0 }, 1, &[], Vec::new());
    let findings = Run::new(model, &[vec![0.5]], &[10.0]).findings();
    assert_eq!(findings[0].answer(10.0).unwrap().verdict.name(), "robust");
}
