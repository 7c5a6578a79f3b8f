//! Times tasks that end at one rung, on one thread. A time includes the cheaper rungs before it.
//!
//! Each benchmark takes the first few samples whose tasks end at its rung. Their numbers are in its
//! name, so a change that moves a task to another rung is not compared with the old time.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use rand::prelude::*;
use svmcert_common::{
    Dataset, Expansion, Kernel, Method, Model, Progress, Radii, Region, Rung, Settings, SparseRows,
    Verdict, ZeroVote,
};
use svmcert_solver::{Query, Solver, Supervisor};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FEATURES: usize = 12;
const VECTORS: usize = 200;
const SAMPLES: u32 = 200;

/// Each rung, a radius at which many tasks end there, and how many of them to time.
const CASES: [(Rung, f64, usize); 6] = [
    (Rung::Screen, 0.002, 8),
    (Rung::FirstOrder, 0.04, 8),
    (Rung::Attack, 0.1, 8),
    (Rung::SecondOrder, 0.05, 8),
    (Rung::Branch, 0.1, 4),
    (Rung::Subgradient, 0.01, 2),
];

/// A binary RBF model whose terms cancel, as a trained one's do, and samples among its vectors.
fn generate() -> (Arc<Model>, Dataset) {
    let mut random = SmallRng::seed_from_u64(0);
    let mut points = |count| {
        let point = |_| [(); FEATURES].map(|()| random.random::<f64>());
        SparseRows::from_dense((0..count).map(point)).unwrap()
    };
    let (vectors, samples) = (points(VECTORS), points(SAMPLES as usize));
    let coefficients = (0..VECTORS).map(|row| [1.0, -1.0][row % 2]).collect();
    let score = Expansion { rows: (0..VECTORS as u32).collect(), coefficients, bias: 0.0 };
    let (kernel, classes) = (Kernel::Rbf { gamma: 3.0 }, vec!["a".into(), "b".into()]);
    let model = Model::new(kernel, classes, vectors, vec![score], ZeroVote::Second).unwrap();
    (Arc::new(model), Dataset::unlabelled(FEATURES, samples).unwrap())
}

/// The rung at which each settled task ended.
#[derive(Default)]
struct Settled(Mutex<Vec<Rung>>);

impl Supervisor for Settled {
    fn should_stop(&self) -> bool {
        false
    }

    fn checkpoint_interval(&self) -> Duration {
        Duration::from_secs(3600)
    }

    fn checkpoint(&self, _: u32, _: Progress) {}

    fn finish(&self, _: u32, progress: Progress) {
        let attempt = &progress.findings.attempts()[0];
        if let Verdict::Robust(_) | Verdict::Vulnerable(_) = attempt.verdict {
            self.0.lock().unwrap().push(attempt.rung);
        }
    }
}

fn rungs(criterion: &mut Criterion) {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    let ((model, data), region) = (generate(), Region::default());
    let solver = Solver::new(model, FEATURES);
    let mut group = criterion.benchmark_group("rungs");
    for (rung, eps, count) in CASES {
        let method = if rung == Rung::Subgradient { Method::Subgradient } else { Method::Auto };
        let settings = Settings { method, ..Settings::default() };
        let radii = Radii::new(vec![eps]).unwrap();
        let query = Query {
            data: &data,
            property: Default::default(),
            region: &region,
            radii: &radii,
            settings: &settings,
        };
        let all_end_here = |samples: &[u32]| {
            let settled = Settled::default();
            let batch = samples.iter().map(|&sample| (sample, Progress::default()));
            solver.solve(query, batch.collect(), &settled);
            settled.0.into_inner().unwrap() == vec![rung; samples.len()]
        };
        let samples: Vec<u32> =
            (0..SAMPLES).filter(|&sample| all_end_here(&[sample])).take(count).collect();
        assert_eq!(samples.len(), count, "too few tasks end at {} at ε = {eps}", rung.name());

        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(BenchmarkId::new(rung.name(), format!("{samples:?}")), |bencher| {
            bencher.iter(|| assert!(all_end_here(&samples)));
        });
    }
}

criterion_group!(benches, rungs);
criterion_main!(benches);
