//! svmcert's own model file. The fixture is a stored file of version 1, and must never change.

use svmcert_common::Arithmetic;
use svmcert_formats::{ModelInfo, ReadOptions, Scale, load, write_model};

use crate::mutations::mutants;
use crate::support::*;

fn golden() -> (String, String) {
    (fixture_text("exported-1.model"), fixture_text("exported-1.csv"))
}

#[test]
fn a_stored_file_predicts_as_scikit_learn_did() {
    let (model, data) = golden();
    let inputs = load_texts(model, data).unwrap();
    assert_eq!(predictions(&inputs), labels(&inputs));
}

#[test]
fn writing_what_was_read_gives_the_same_bytes() {
    let (model, data) = golden();
    let (inputs, mut written) = (load_texts(&model, data).unwrap(), Vec::new());
    let feature_names = Some(["a", "b", "c", "d"].map(String::from).into());
    let info = ModelInfo { features: 4, feature_names, ..ModelInfo::default() };
    write_model(&mut written, &inputs.models[0].model, info).unwrap();
    assert_eq!(String::from_utf8(written).unwrap(), model);
}

#[test]
fn the_documented_example_loads() {
    let page = fixture_text("../../docs/model-file.md");
    let example = page.split("```").nth(1).unwrap().trim_start_matches("json");
    let inputs = load_texts(example, "kind,height,width\ncat,16,2\ndog,23,5\n").unwrap();
    assert_eq!(predictions(&inputs), ["cat", "dog"]);
}

#[test]
fn models_that_order_their_features_differently_need_a_header() {
    let ((model, table), folder) = (golden(), tempfile::tempdir().unwrap());
    let swapped = model.replace(r#"["a","b","#, r#"["b","a","#);
    let models = [write(&folder, "first", &model), write(&folder, "swapped", swapped)];
    let read = |data: &str| load(&models, write(&folder, "data", data), &ReadOptions::default());
    assert_refused(read(table.split_once('\n').unwrap().1), "data", "order their features");

    let inputs = read(&table).unwrap();
    let columns = |index: usize| {
        inputs.models[index].model.parts().pipeline.as_ref().unwrap().columns.clone()
    };
    let swap = |column: u32| if column < 2 { 1 - column } else { column };
    assert_eq!(columns(1), columns(0).into_iter().map(swap).collect::<Vec<_>>());
}

#[test]
fn a_damaged_or_newer_file_names_the_cause() {
    let (model, data) = golden();
    let without = |kind: &str| {
        let line = model.lines().find(|line| line.starts_with(&format!("{{\"{kind}"))).unwrap();
        model.replace(line, "")
    };
    for (damaged, cause) in [
        (model.replace("\"version\":1", "\"version\":2,\"new\":0"), "newer svmcert"),
        (model.replace("\"gammas\"", "\"new\":0,\"gammas\""), "unknown field"),
        (model.replace("\"features\":4", "\"features\":3"), "features"),
        (model[..model.len() - 9].to_owned(), "EOF"),
        (without("vector"), "vectors, found"),
        (without("output"), "outputs, found"),
        (without("score"), "scores, found"),
    ] {
        let message = load_texts(damaged, &data).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn no_corrupted_file_panics() {
    let ((model, data), count) = (golden(), 400);
    let data: String = data.split_inclusive('\n').take(6).collect();
    let loaded = mutants(&model, count).filter_map(|model| load_texts(model, &data).ok());
    assert!((1..count).contains(&loaded.filter(|inputs| !predictions(inputs).is_empty()).count()));
}

#[test]
fn an_array_of_narrower_floats_than_the_export_is_refused() {
    let page = fixture_text("../../docs/model-file.md");
    let for_double = page.split("```").nth(1).unwrap().trim_start_matches("json");
    let for_single = for_double.replace(r#""steps":["#, r#""steps":["round-to-single","#);
    let unscaled = for_double.replace(r#"{"add":[-3.0,-20.0]},{"divide":[1.5,4.0]}"#, "");
    let read = |model: &str, values: &[u8], arithmetic| {
        let size = values.len() / 2;
        let header =
            format!("{{'descr': '<f{size}', 'fortran_order': False, 'shape': (1, 2), }}\n");
        let array = [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), values];
        let scale = Some(Scale::Identity);
        load_with(model, array.concat(), ReadOptions { arithmetic, scale, ..Default::default() })
    };
    let (half, single, double) = ([0; 4], [0; 8], [0; 16]);
    assert_refused(read(for_double, &single, Arithmetic::Runtime), "data", "is float32");
    assert_refused(read(&for_single, &half, Arithmetic::Runtime), "data", "is float16");
    read(for_double, &double, Arithmetic::Runtime).unwrap();
    read(for_double, &single, Arithmetic::Exact).unwrap();
    read(&for_single, &single, Arithmetic::Runtime).unwrap();
    read(&unscaled, &single, Arithmetic::Runtime).unwrap();
}
