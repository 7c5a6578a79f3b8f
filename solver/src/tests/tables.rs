//! Categories, whole numbers, gaps and curves, against the enumeration of every row of a region.

use std::sync::Arc;

use rand::Rng;
use svmcert_common::{
    Choice, Curve, Evaluator, FieldRules, Kernel, Lookup, MISSING, Parts, Pipeline, Region,
    Runtime, Step, Verdict,
};

use super::problems::Random;
use super::runs::Run;
use crate::algebra::Slopes;
use crate::domain::{Domain, Unused};

/// How many categories each of the first features has. An age and an income follow them.
const CATEGORIES: [usize; 4] = [2, 3, 5, 4];
const AGE: usize = 4;
const INCOME: usize = 5;

/// One-hot and ordinal encoders, a logarithm and an imputer with its indicator, and a scaler.
fn pipeline(random: &mut Random) -> Pipeline {
    let (mut columns, mut lookups) = (Vec::new(), Vec::new());
    let mut push = |feature: usize, cases, otherwise| {
        lookups.push(Lookup { column: columns.len() as u32, cases, otherwise });
        columns.push(feature as u32);
    };
    for (feature, count) in CATEGORIES.into_iter().enumerate() {
        let codes = (0..count).map(|code| code as f64);
        if random.0.random_bool(0.2) {
            push(feature, codes.map(|code| (code, 0.4 * code - 0.5)).collect(), Some(-1.0));
            continue;
        }
        for code in codes.skip(random.pick(&[0, 0, 1])) {
            let (off, on) = random.pick(&[(0.0, 1.0), (0.0, 1.0), (-0.3, 1.7), (0.5, -0.5)]);
            push(feature, vec![(code, on)], Some(off));
        }
    }
    push(INCOME, vec![(MISSING, 1.0)], Some(0.0));
    push(INCOME, vec![(MISSING, 0.2)], None);
    columns.push(AGE as u32);
    let mut curves = vec![Curve::Identity; columns.len()];
    curves[columns.len() - 1] =
        random.pick(&[Curve::Identity, Curve::Log1p, Curve::YeoJohnson(0.3)]);
    let steps = vec![Step::Curves(curves), Step::Multiply(vec![0.3; columns.len()])];
    Pipeline { columns, steps, lookups, projection: None }
}

fn table_run(random: &mut Random, income_share: f64) -> (Run, Vec<Vec<f64>>) {
    let (pipeline, classes) = (pipeline(random), random.pick(&[2, 2, 3]));
    let gamma = random.pick(&[0.03, 0.1, 0.3]);
    let kernel = random.pick(&[
        Kernel::Linear,
        Kernel::Rbf { gamma },
        Kernel::Rbf { gamma },
        Kernel::Sigmoid { gamma, coef0: 0.1 },
        Kernel::Polynomial { gamma, coef0: 1.0, degree: 3 },
    ]);
    let plain = random.model(kernel, classes, 40, pipeline.columns.len());
    let parts =
        Parts { pipeline: Some(pipeline), runtime: Runtime::Double, ..plain.parts().clone() };
    let row = |_| {
        let mut row: Vec<f64> =
            CATEGORIES.map(|count| random.0.random_range(0..count) as f64).into();
        let income = random.between(1.0, 4.0);
        row.extend([random.0.random_range(0..6) as f64, random.pick(&[income, income, MISSING])]);
        row
    };
    let rows: Vec<Vec<f64>> = (0..8).map(row).collect();
    let mut run = Run::new(Arc::new(parts.try_into().unwrap()), &rows, &[1.0]);
    let choice = |(feature, count): (usize, usize)| Choice {
        feature: feature as u32,
        values: (0..count).map(|code| code as f64).collect(),
    };
    let choices = CATEGORIES.into_iter().enumerate().filter(|_| random.0.random_bool(0.7));
    let (shares, integers) = (vec![INCOME as u32], vec![AGE as u32]);
    run.region = Region {
        fields: Some(FieldRules { shares, integers, choices: choices.map(choice).collect() }),
        scale: Some(vec![0.0, 0.0, 0.0, 0.0, random.pick(&[0.0, 1.0, 2.5]), income_share]),
        ..Region::default()
    };
    (run, rows)
}

/// The rows of a sample's region that the pipeline accepts, with the income at a few values.
fn rows_near(run: &Run, sample: &[f64]) -> Vec<Vec<f64>> {
    let (scale, rules) = (run.region.scale.as_ref().unwrap(), run.region.fields.as_ref().unwrap());
    let mut options: Vec<Vec<f64>> = sample.iter().map(|&own| vec![own]).collect();
    rules.choices.iter().for_each(|own| options[own.feature as usize].clone_from(&own.values));
    let years = scale[AGE] as i32;
    options[AGE] = (-years..=years).map(|step| sample[AGE] + f64::from(step)).collect();
    if sample[INCOME] != MISSING && scale[INCOME] > 0.0 {
        options[INCOME] =
            [-0.999, 0.0, 0.999].map(|t| sample[INCOME] * (1.0 + t * scale[INCOME])).into();
    }
    let extend = |rows: Vec<Vec<f64>>, values: &Vec<f64>| {
        rows.iter().flat_map(|row| values.iter().map(|&x| [&row[..], &[x]].concat())).collect()
    };
    let mut rows: Vec<Vec<f64>> = options.iter().fold(vec![Vec::new()], extend);
    let pipeline = run.model.parts().pipeline.as_ref().unwrap();
    rows.retain(|row| pipeline.apply(row).iter().all(|x| x.is_finite()));
    rows
}

fn label(run: &Run, row: &[f64]) -> usize {
    run.model.vote((0..run.model.scores().len()).map(|pair| run.model.replay_score(pair, row)))
}

#[test]
fn every_verdict_on_a_table_agrees_with_enumeration() {
    let mut counts = [0; 2];
    for seed in 0..150 {
        let (random, share) = (&mut Random::new(seed), if seed % 3 == 0 { 0.1 } else { 0.0 });
        let (run, rows) = table_run(random, share);
        for (sample, findings) in rows.iter().zip(run.findings()) {
            let (near, own) = (rows_near(&run, sample), label(&run, sample));
            match &findings.answer(1.0).unwrap().verdict {
                Verdict::Robust(_) => {
                    counts[0] += 1;
                    assert!(near.iter().all(|row| label(&run, row) == own), "seed {seed}");
                }
                Verdict::Vulnerable(found) => {
                    counts[1] += 1;
                    let point = found.point().into_owned();
                    assert!(near.iter().any(|row| row[..INCOME] == point[..INCOME]), "seed {seed}");
                    assert!((point[INCOME] - sample[INCOME]).abs() <= share * sample[INCOME].abs());
                    assert_eq!(point[INCOME] == MISSING, sample[INCOME] == MISSING);
                    assert_ne!(label(&run, &point), own, "seed {seed}");
                }
                other => panic!("seed {seed}: {other:?}"),
            }
        }
    }
    assert!(counts.iter().all(|&count| count > 200), "{counts:?}");
}

#[test]
fn a_frame_holds_every_row_of_its_region() {
    for seed in 0..60 {
        let random = &mut Random::new(seed);
        let (run, rows) = table_run(random, 0.1);
        let evaluator = Evaluator::new(Arc::clone(&run.model), 6);
        let mut domains = vec![evaluator.prepare_region(run.region.around(&run.data, 0, 1.0))];
        for _ in 0..4 {
            let (whole, column) =
                (domains.remove(0), random.0.random_range(0..evaluator.features()));
            domains.extend(whole.split(column).into_iter().flatten());
        }
        let points: Vec<_> = rows_near(&run, &rows[0])
            .iter()
            .map(|row| evaluator.prepare(row).point.to_vec())
            .collect();
        let holds = |domain: &svmcert_common::Neighbourhood, point: &[f64]| {
            domain.bounds.contains(point) && domain.nearly_holds(point)
        };
        assert!(points.iter().all(|point| domains.iter().any(|domain| holds(domain, point))));
        for domain in &domains {
            let frame = domain.frame(|_| true, Unused::Ignored);
            let vectors: Vec<_> = run.model.vectors().iter().map(|row| (row, 1.0)).collect();
            let columns = crate::algebra::Columns::new(&vectors, evaluator.features());
            let slopes = Slopes::new(&columns, frame.free.clone(), frame.radius.clone());
            let [linear, squares] = [(); 2].map(|()| random.vector(frame.free.len()));
            let (least, [down, up]) =
                (frame.set.minimise(linear.clone(), &squares).0, frame.set.ranges(&slopes));
            for point in points.iter().filter(|point| holds(domain, point)) {
                let y = frame
                    .free
                    .iter()
                    .zip(&frame.radius)
                    .map(|(&j, r)| (point[j] - frame.centre[j]) / r);
                let y: Vec<f64> = y.collect();
                let terms = y.iter().zip(&linear).zip(&squares).map(|((y, a), b)| (a + b * y) * y);
                assert!(least <= terms.sum::<f64>() + 1e-15, "seed {seed}");
                for (i, moved) in slopes.times(&y).into_iter().enumerate() {
                    assert!(-down[i] - 1e-14 <= moved && moved <= up[i] + 1e-14, "seed {seed}");
                }
            }
        }
    }
}

#[test]
fn a_share_of_a_whole_number_reaches_what_was_meant() {
    let model = Random::new(0).model(Kernel::Linear, 2, 2, 3);
    let mut run = Run::new(model, &[vec![100.0, 100.0, 10.0]], &[1.0]);
    let fields = FieldRules { shares: vec![0, 1], integers: vec![0, 2], choices: Vec::new() };
    run.region =
        Region { fields: Some(fields), scale: Some(vec![0.29, 0.25, 1.9]), ..Region::default() };
    let inner = run.region.inner(&run.data, 0, 1.0);
    assert_eq!(
        [&inner.bounds.low[..], &inner.bounds.high],
        [[71.0, 75.0, 9.0], [129.0, 125.0, 11.0]]
    );
    assert_eq!(inner.bounds, run.region.outer(&run.data, 0, 1.0));
    assert!(inner.contains(&[129.0, 80.5, 9.0]) && !inner.contains(&[128.5, 80.0, 9.0]));
}
