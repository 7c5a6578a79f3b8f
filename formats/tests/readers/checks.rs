//! Files that do not belong together, and ordinary ones that must not be taken for those.

use rand::prelude::*;
use svmcert_formats::{IndexBase, ReadOptions, RegionOptions, Scale, load};

use crate::support::*;

/// The digits' test set, with a function of its row and value in place of each pixel.
fn digits(change: impl Fn(usize, f64) -> f64) -> String {
    let line = |(row, line): (usize, &str)| {
        let (label, pixels) = line.split_once(',').unwrap();
        let pixels = pixels.split(',').map(|x| format!(",{}", change(row, x.parse().unwrap())));
        format!("{label}{}\n", pixels.collect::<String>())
    };
    example_text("digits-test.csv").lines().enumerate().map(line).collect()
}

#[test]
fn samples_in_other_units_are_refused_until_stated() {
    let model = example_text("digits.model");
    for data in [digits(|_, x| 16.0 * x), digits(|_, x| x / 255.0), digits(|_, x| 2.0 * x - 1.0)] {
        assert_refused(load_texts(&model, &data), "data", "--scale none");
        load_with(
            &model,
            &data,
            ReadOptions { scale: Some(Scale::Identity), ..ReadOptions::default() },
        )
        .unwrap();
    }
    let lone_row =
        digits(|_, x| 16.0 * x).lines().find(|row| !row.starts_with("0,")).unwrap().to_owned();
    assert_refused(load_texts(&model, lone_row), "data", "--scale none");
    for name in ["scaled-libsvm", "e1071"] {
        let model = fixture(&format!("runtimes/{name}.model"));
        let result = load(&[model], fixture("runtimes/points.csv"), &ReadOptions::default());
        assert_refused(result, "points.csv", &format!("{name}.scale if the model"));
        let alone = fixture_text(&format!("runtimes/{name}.model"));
        let result = load_texts(alone, fixture_text("runtimes/points.csv"));
        assert_refused(result, "data", "--scale FILE");
    }
}

#[test]
fn a_scale_file_is_applied_once_and_is_not_forgotten() {
    for name in ["scaled-libsvm", "scaled-liblinear", "e1071"] {
        let [model, scale] =
            ["model", "scale"].map(|end| fixture(&format!("runtimes/{name}.{end}")));
        let (folder, none) = (tempfile::tempdir().unwrap(), ReadOptions::default());
        let with_file = ReadOptions { scale: Some(scale.into()), ..none.clone() };
        let unscaled = fixture("runtimes/points.csv");
        let inputs = load(&[&model], &unscaled, &with_file).unwrap();
        assert_refused(load(&[&model], &unscaled, &none), "points.csv", "beside the model");

        let pipeline = inputs.models[0].model.parts().pipeline.as_ref().unwrap();
        let cells = |point: &Vec<f64>| pipeline.apply(point).into_iter().map(|x| format!(",{x}"));
        let line = |(point, label)| format!("{label}{}\n", cells(point).collect::<String>());
        let (points, labels) = (points(&inputs), predictions(&inputs));
        let scaled: String = points.iter().zip(&labels).map(line).collect();
        let scaled = write(&folder, "scaled", scaled);
        assert_refused(load(&[&model], &scaled, &with_file), "scaled", "already scaled");
        load(&[&model], &scaled, &none).unwrap();
    }
}

#[test]
fn samples_that_shrink_inside_the_interval_are_already_scaled() {
    let ranges: String = (1..=64).map(|feature| format!("{feature} 0 16\n")).collect();
    let folder = tempfile::tempdir().unwrap();
    let scale = Some(write(&folder, "range", format!("x\n0 1\n{ranges}")).into());
    let (model, options) =
        (example_text("digits.model"), ReadOptions { scale, ..Default::default() });
    load_with(&model, digits(|_, x| 16.0 * x), options.clone()).unwrap();
    assert_refused(load_with(&model, digits(|_, x| x), options), "data", "already scaled");
}

#[test]
fn outliers_and_noise_need_no_option() {
    let model = example_text("digits.model");
    for data in [
        digits(|row, x| if row % 3 == 0 { 100.0 * x } else { x }),
        digits(|row, x| x + 0.1 * (row % 4) as f64),
        digits(|_, x| 0.5 * x),
    ] {
        load_texts(&model, data).unwrap();
    }
}

/// A LIBLINEAR model of 60 features, and samples that it classifies correctly. Those use features
/// 2 to `last`, and their file changes each index and value as given.
fn linear(last: usize, entry: impl Fn(usize, f64) -> (usize, f64)) -> (String, String) {
    let mut random = SmallRng::seed_from_u64(1);
    let weights: Vec<f64> = (0..60).map(|_| random.random_range(-1.0..1.0)).collect();
    let header = "solver_type L2R_LR\nnr_class 2\nlabel 1 -1\nnr_feature 60\nbias -1\nw\n";
    let model = weights.iter().fold(header.to_owned(), |text, w| format!("{text}{w}\n"));
    let sample = |_| {
        let (mut score, mut line) = (0.0, String::new());
        for index in 2..=last {
            if random.random_bool(0.2) {
                let value = random.random_range(-2.0..2.0);
                score += value * weights[index - 1];
                let (index, value) = entry(index, value);
                line += &format!(" {index}:{value}");
            }
        }
        format!("{}{line}\n", if score > 0.0 { 1 } else { -1 })
    };
    (model, (0..50).map(sample).collect())
}

#[test]
fn labels_show_how_data_counts_beside_a_linear_model() {
    for last in [50, 59, 60] {
        let (model, data) = linear(last, |index, value| (index, value));
        let expected = load_texts(&model, &data).unwrap();
        assert_eq!(predictions(&expected), labels(&expected));
        // With no known labels, only the model's last feature settles it.
        let unlabelled = format!("\n{data}").replace("\n1 ", "\n0 ").replace("\n-1 ", "\n0 ");
        assert_eq!(load_texts(&model, unlabelled).is_ok(), last == 60);

        let from_zero = linear(last, |index, value| (index - 1, value)).1;
        assert_refused(load_texts(&model, &from_zero), "data", "--index-base");
        let stated = ReadOptions { index_base: Some(IndexBase::Zero), ..ReadOptions::default() };
        assert_eq!(load_with(&model, &from_zero, stated).unwrap().data, expected.data);
        // Features that the model never saw do not hide the shift.
        let wider = from_zero.replacen('\n', " 70:1\n", 1);
        assert_refused(load_texts(&model, wider), "data", "--index-base");
    }
}

#[test]
fn a_linear_models_scores_show_other_units() {
    let (model, data) = linear(60, |index, value| (index, 1000.0 * value));
    assert_refused(load_texts(model, data), "data", "--scale FILE");
}

#[test]
fn labels_from_zero_are_not_matched_with_factor_codes() {
    let options = |class_names: &[&str]| ReadOptions {
        scale: Some(fixture("runtimes/e1071.scale").into()),
        class_names: class_names.iter().map(ToString::to_string).collect(),
        ..ReadOptions::default()
    };
    let (model, data) = (fixture_text("runtimes/e1071.model"), "0,0.5,1,1,2.5\n1,0.5,3,1,2.5\n");
    assert_refused(load_with(&model, data, options(&[])), "data", "--class-names");
    load_with(&model, data, options(&["0", "1", "2", "3"])).unwrap();
}

#[test]
fn named_radii_follow_the_models_names_where_the_data_has_none() {
    let folder = tempfile::TempDir::new().unwrap();
    let radii = write(&folder, "radii", "depth,4\nMass,3\n2nd,2\nwidth (cm),1\n");
    let mut inputs = load_saved("onnx-frame", "pandas-bare.tsv", ReadOptions::default()).unwrap();
    let options = RegionOptions { feature_radii: Some(radii), ..RegionOptions::default() };
    assert_eq!(inputs.read_region(&options).unwrap().scale.unwrap(), [1.0, 2.0, 3.0, 4.0]);
}
