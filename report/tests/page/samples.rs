//! Fragile samples and their counterexamples.

use std::io::Cursor;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rand::prelude::*;
use rand::rngs::SmallRng;
use svmcert_common::*;
use svmcert_report::{History, Metadata};

use crate::support::*;

#[test]
fn the_shortlist_equals_a_sort_of_everything() {
    let whole = job(&numbers(4), 120, &(1..=12).map(f64::from).collect::<Vec<_>>());
    for job in [in_pairs(whole.clone()), whole] {
        let (mut find, mut all) = (random_findings(&job, 1), Vec::new());
        let run = Written::new(&job, |classifier, sample| {
            let found = find(classifier, sample);
            let refuted = found.smallest_refuted().map_or(f64::INFINITY, |attempt| attempt.eps);
            let proved = found.largest_proved().map_or(0.0, |attempt| attempt.eps);
            all.push((refuted, proved, found.upper, sample));
            found
        });
        all.sort_by(|a, b| a.partial_cmp(b).unwrap());
        let mut seen = std::collections::HashSet::new();
        all.retain(|entry| seen.insert(entry.3));
        let table = run.table("fragile");
        let listed = table[1..].iter().map(|row| [row[0].clone(), row[row.len() - 2].clone()]);
        let expected = all[..10].iter().map(|entry| [entry.3.to_string(), entry.0.to_string()]);
        assert_eq!(listed.collect::<Vec<_>>(), expected.collect::<Vec<_>>());

        let (results, examples) =
            (run.results(), run.between("<figure class=\"example\">", "</figure>"));
        assert_eq!(examples.len(), 6);
        for example in examples {
            let after =
                |word| example.split(word).nth(1).unwrap().split([':', '<']).next().unwrap();
            let row = results.iter().find(|row| row["counterexample"] == after("Row ")).unwrap();
            assert_eq!((&*row["sample"], &row["label"]), (after("Sample "), &row["predicted"]));
        }
    }
}

#[test]
fn effects_match_moving_one_feature_at_a_time() {
    let mut rng = SmallRng::seed_from_u64(2);
    let mut draw = |rows: usize, width: usize| -> Vec<Vec<f64>> {
        (0..rows).map(|_| (0..width).map(|_| rng.random_range(-1.0..1.0)).collect()).collect()
    };
    let matrix = SparseRows::from_dense(draw(4, 4)).unwrap();
    let pipeline = Pipeline {
        lookups: Vec::new(),
        columns: vec![2, 0, 3, 1],
        steps: vec![Step::Multiply(vec![1.0, -2.0, 0.5, 3.0])],
        projection: Some(Projection { matrix, steps: vec![Step::Add(vec![0.1; 4])] }),
    };
    let kernels = [
        Kernel::Linear,
        Kernel::Rbf { gamma: 0.3 },
        Kernel::Polynomial { gamma: 0.5, coef0: 1.0, degree: 3 },
        Kernel::Sigmoid { gamma: 0.4, coef0: 0.1 },
    ];
    for (kernel, pipeline) in
        kernels.into_iter().flat_map(|k| [(k, None), (k, Some(pipeline.clone()))])
    {
        let (from, step) = (draw(1, 4).remove(0), draw(1, 4).remove(0));
        let to: Vec<f64> = from.iter().zip(step).map(|(x, step)| x + 1e-3 * step).collect();
        let mut parts = Parts { kernel, pipeline, ..model(&numbers(2)).parts().clone() };
        parts.runtime = Runtime::Double;
        parts.vectors = Arc::new(SparseRows::from_dense(draw(3, 4)).unwrap());
        parts.scores =
            vec![Expansion { rows: vec![0, 1, 2], coefficients: draw(1, 3).remove(0), bias: 0.0 }];
        // The boundary goes between the two points.
        let unbiased = Model::try_from(parts.clone()).unwrap();
        let score = |point: &[f64]| unbiased.replay_score(0, point);
        parts.scores[0].bias = -score(&from).midpoint(score(&to));
        let before = usize::from(score(&from) < score(&to));

        let job = job_on(parts.try_into().unwrap(), std::slice::from_ref(&from), &[1.0]);
        let metadata = Metadata {
            fields: numbers(4).iter().map(svmcert_common::Field::number).collect(),
            ..Metadata::default()
        };
        let find = |_: &_, _| findings(before, [(1.0, vulnerable(&to))]);
        let run = Written::with(&job, metadata, &History::default(), find);
        run.says(&format!("becomes {}", 1 - before));
        let push = |feature: usize| {
            let mut point = from.clone();
            point[feature] = to[feature];
            (score(&point) - score(&from)) * (score(&to) - score(&from)).signum()
        };
        let total: f64 = (0..4).map(|feature| push(feature).abs()).sum();
        let table = run.table("moves");
        let features: Vec<usize> = table[1..].iter().map(|row| row[0].parse().unwrap()).collect();
        assert!(features.len() == 4 && features.is_sorted_by_key(|&at| -push(at)), "{table:?}");
        for (row, feature) in table[1..].iter().zip(features) {
            let shown: f64 = row[3].trim_end_matches('%').parse().unwrap();
            assert!((shown - 100.0 * push(feature) / total).abs() < 1.5, "{kernel:?} {table:?}");
            assert!((row[1].parse::<f64>().unwrap() - from[feature]).abs() < 1e-4);
        }
    }
}

/// The size and the pixels of the first sample's original, change and counterexample, in which its
/// second feature has fallen to 0. Nothing if the samples are not shown as images.
fn pictures(points: &[Vec<f64>], axes: &[usize]) -> Vec<([u32; 2], Vec<u8>)> {
    let (job, mut point) = (job_on(model(&numbers(2)), points, &[1.0]), points[0].clone());
    point[1] = 0.0;
    let metadata = Metadata { sample_axes: axes.to_vec(), ..Metadata::default() };
    let run = Written::with(&job, metadata, &History::default(), |_, sample| {
        findings(0, [(1.0, if sample == 0 { vulnerable(&point) } else { robust() })])
    });
    let decode = |text: &str| {
        let file = Cursor::new(BASE64_STANDARD.decode(text).unwrap());
        let mut reader = png::Decoder::new(file).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut pixels).unwrap();
        ([frame.width, frame.height], pixels)
    };
    run.between("data:image/png;base64,", "\"").into_iter().map(decode).collect()
}

#[test]
fn an_arrays_axes_place_each_pixel() {
    let ramp =
        |length: usize| vec![(0..length).map(|at| (255 - at % 256) as f64).collect::<Vec<_>>()];
    let pixel = |picture: &([u32; 2], Vec<u8>), at: usize| picture.1[3 * at..][..3].to_vec();
    let grey = pictures(&ramp(48), &[6, 8, 1]);
    assert_eq!(grey[0].0, [8, 6]);
    assert_eq!(
        [pixel(&grey[0], 1), pixel(&grey[2], 1), pixel(&grey[2], 9)],
        [[254; 3], [0; 3], [246; 3]]
    );
    let (still, fallen) = (pixel(&grey[1], 0), pixel(&grey[1], 1));
    assert!(still == [0; 3] && fallen[2] > fallen[0]);
    assert_eq!(pixel(&pictures(&ramp(144), &[6, 8, 3])[0], 1), [252, 251, 250]);
    assert_eq!(pixel(&pictures(&ramp(144), &[3, 6, 8])[0], 1), [254, 206, 158]);
    assert_eq!(pictures(&ramp(224 * 224), &[224, 224])[0].0, [56, 56]);
    for axes in [&[3, 3][..], &[100, 6], &[6, 6, 6]] {
        assert!(pictures(&ramp(axes.iter().product()), axes).is_empty(), "{axes:?}");
    }
}

#[test]
fn flat_samples_are_images_only_on_evidence() {
    let mut rng = SmallRng::seed_from_u64(3);
    // Blurred spots. `place` gives a feature's row and column.
    let mut spots = |length: usize, [width, height]: [u32; 2], place: fn(usize) -> [usize; 2]| {
        let image = |_| {
            let centre = [height, width].map(|side| f64::from(side) * rng.random_range(0.2..0.8));
            let value = |at: usize| {
                let gap = |axis: usize| (place(at)[axis] as f64 - centre[axis]) / f64::from(width);
                (-30.0 * (gap(0).powi(2) + gap(1).powi(2))).exp()
            };
            (0..length).map(value).collect()
        };
        let images: Vec<Vec<f64>> = (0..20).map(image).collect();
        pictures(&images, &[]).first().map(|picture| picture.0)
    };
    assert_eq!(spots(64, [8, 8], |at| [at / 8, at % 8]), Some([8, 8]));
    assert_eq!(spots(780, [28, 28], |at| [at / 28, at % 28]), Some([28, 28]));
    assert_eq!(spots(1850, [37, 50], |at| [at / 37, at % 37]), Some([37, 50]));
    assert_eq!(spots(3072, [32, 32], |at| [at / 32 % 32, at % 32]), Some([32, 32]));
    assert_eq!(spots(3072, [32, 32], |at| [at / 96, at / 3 % 32]), Some([32, 32]));
    assert_eq!(spots(16, [4, 4], |at| [at / 4, at % 4]), None);
    // A spectrum is smooth, but along one axis.
    assert_eq!(spots(100, [100, 1], |at| [0, at]), None);

    for width in [9, 16, 36, 49, 64, 100, 784] {
        for spread in [0, 3] {
            let scales: Vec<f64> =
                (0..width).map(|_| 10_f64.powi(rng.random_range(0..=spread))).collect();
            let row = |_| {
                let shared: f64 = rng.random();
                scales.iter().map(|scale| scale * (shared + rng.random::<f64>())).collect()
            };
            let table: Vec<Vec<f64>> = (0..50).map(row).collect();
            assert!(pictures(&table, &[]).is_empty(), "{width} columns");
        }
    }
}
