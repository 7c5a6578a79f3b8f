//! Runs on a table: changed fields, ids, groups, and names that must stay text.

use std::sync::Arc;

use svmcert_common::*;
use svmcert_report::{CertificateReader, FieldFlips, History, Metadata, Question};

use crate::support::*;

const HOSTILE: &str = "=cmd|<script>alert(\"x\")</script>,\u{1b}[2J";

fn category(name: &str, categories: &[&str]) -> Field {
    let categories: Vec<String> = categories.iter().map(|&own| own.to_owned()).collect();
    Field { known: categories.len(), categories, ..Field::number(name) }
}

fn column(name: &str, values: impl IntoIterator<Item = impl ToString>) -> Option<TextColumn> {
    let values = values.into_iter().map(|value| value.to_string()).collect();
    Some(TextColumn { name: name.into(), values })
}

/// Four samples of which three flip, and a fifth that is skipped.
fn table_run(question: Question) -> (Job, Metadata, Written) {
    let fields = vec![
        Field::number("steps"),
        Field::number("@income"),
        category("job", &["007", HOSTILE]),
        category("grade", &["20", "-1"]),
    ];
    let mut points = vec![vec![3.0, 123_456.0, 0.0, 0.0]; 5];
    (points[1][1], points[4][0]) = (MISSING, MISSING);
    let mut job = job_on(model(&numbers(2)), &points, &[0.5, 1.0]);
    let vary = "steps=2,@income=5%,job=any,grade=any";
    let region = Region::default().for_fields(&fields, Some(&vary.parse().unwrap()), &[]);
    (job.region, job.settings.certificates) = (Arc::new(region.unwrap()), true);
    job.classifiers[0].samples.pop();
    let ids = column("<id>", ["0012", HOSTILE, "-A1", "1e3", "x"]);
    let row_labels =
        RowLabels { ids, groups: column(HOSTILE, ["10", HOSTILE, "9", "", "x"]), skipped: vec![4] };
    let mut metadata = Metadata { question, fields, row_labels, ..Metadata::default() };
    (metadata.table.vary, metadata.table.group_by) = (Some(vary.into()), Some(HOSTILE.into()));
    metadata.fractions = vec![(0.5, "1/2".into())];
    let run =
        Written::with(&job, metadata.clone(), &History::default(), |_, sample| match sample {
            0 => findings(0, [(0.5, vulnerable(&[3.0, 123_457.0, 1.0, 0.0]))]),
            1 => findings(0, [(0.5, robust()), (1.0, vulnerable(&[3.0, MISSING, 1.0, 0.0]))]),
            2 => findings(0, [(0.5, vulnerable(&[2.5, 123_456.0, 0.0, 1.0]))]),
            _ => findings(0, [(1.0, robust())]),
        });
    (job, metadata, run)
}

#[test]
fn changed_fields_are_listed_by_name_and_stay_text() {
    let (_, _, run) = table_run(Question::Verify);
    let cell = format!("\"'{}\"", HOSTILE.replace('"', "\"\""));
    assert_eq!(
        String::from_utf8(run.bytes("counterexamples.csv")).unwrap(),
        format!(
            "classifier,sample,counterexample,eps,predicted,field,before,after,id,group
m,0,0,0.5,0,'@income,123456,123457,0012,10
m,0,0,0.5,0,job,007,{cell},0012,10
m,1,1,1.0,0,job,007,{cell},{cell},{cell}
m,2,2,0.5,0,steps,3,2.5,'-A1,9
m,2,2,0.5,0,grade,20,-1,'-A1,9
"
        )
    );
    let ids: Vec<_> = run.results().iter().step_by(2).map(|row| row["id"].clone()).collect();
    assert_eq!(ids, ["0012", &format!("'{HOSTILE}"), "'-A1", "1e3"]);
    let flips = &run.summary.classifiers[0].flips;
    assert_eq!(
        (flips.len(), &flips[0]),
        (4, &FieldFlips { field: "job".into(), changed: 2, alone: 1 })
    );

    let (table, json) = (run.summary.table(), run.summary.to_json());
    assert!(!run.page.contains("<script") && !run.page.contains("<id>"));
    assert!([&run.page, &table, &json].iter().all(|text| !text.contains('\u{1b}')));
    assert!([&run.page, &table, &json].iter().all(|text| !text.contains("e308")));
    // An audit publishes the summary.
    assert!(!json.contains("0012") && !json.contains("12345") && !json.contains("007"));
    for words in [
        "changed in 3 counterexamples: job in 2, steps in 1",
        "Skipped: 1 row with missing values",
        "Region: steps=2,@income=5%,job=any,grade=any, with every other column fixed",
        "\n  1/2 ",
    ] {
        assert!(table.contains(words), "{table}");
    }
    for words in [
        "<bdi>@income</bdi> rises from <bdi>123456</bdi> to <b><bdi>123457</bdi>",
        "<bdi>grade</bdi> changes from <bdi>20</bdi> to <b><bdi>-1</bdi>",
        "<bdi>0012</bdi>",
        "Region: steps=2,",
        "Skipped: 1 row",
    ] {
        assert!(run.page.contains(words), "{words}");
    }
}

#[test]
fn the_matrix_has_nan_for_a_gap_and_is_read_back() {
    for question in [Question::Verify, Question::Radius { tolerance: 0.5 }] {
        let (job, metadata, run) = table_run(question);
        let bytes = run.bytes("counterexamples.npy");
        let values: Vec<f64> =
            bytes[128..].as_chunks().0.iter().map(|&own| f64::from_le_bytes(own)).collect();
        assert!(values[5].is_nan());
        assert_eq!(values[6..], [1.0, 20.0, 2.5, 123_456.0, 0.0, -1.0]);

        let mut reader = CertificateReader::open(run.folder.path(), &metadata, &job).unwrap();
        let points = [0, 1, 2].map(|sample| {
            let found = reader.read(sample).unwrap().0;
            svmcert_report::Answers::new(&found, &job.radii)
                .counterexample()
                .unwrap()
                .1
                .to_dense()
                .to_vec()
        });
        assert_eq!(points[1..], [[3.0, MISSING, 1.0, 0.0], [2.5, 123_456.0, 0.0, 1.0]]);
    }
}

#[test]
fn a_groups_figures_are_those_of_its_rows() {
    for seed in 0..5 {
        let job = job(&numbers(3), 90, &[0.1, 0.2, 0.3, 0.4]);
        let job = if seed % 2 == 0 { job } else { in_pairs(job) };
        let groups = column("g", (0..90).map(|row| ["10", "b", "", "9", "a"][row * row % 7 % 5]));
        let metadata = Metadata {
            row_labels: RowLabels { groups, ..RowLabels::default() },
            ..Metadata::default()
        };
        let run = Written::with(&job, metadata, &History::default(), random_findings(&job, seed));
        let results = run.results();
        for classifier in &run.summary.classifiers {
            let names: Vec<_> = classifier.groups.iter().map(|own| own.name.as_str()).collect();
            assert_eq!(names, ["10", "a", "b", ""]);
            for (group, row) in
                classifier.groups.iter().flat_map(|own| own.rows.iter().map(move |row| (own, row)))
            {
                let own = results.iter().filter(|own| {
                    (&own["classifier"], &own["group"], own["eps"].parse())
                        == (&classifier.name, &group.name, Ok(row.eps))
                });
                let count =
                    |verdict| own.clone().filter(|own| own["verdict"] == verdict).count() as u64;
                assert_eq!((row.robust, row.vulnerable), (count("robust"), count("vulnerable")));
                assert_eq!(group.samples, own.count() as u64);
            }
        }
        assert!(run.page.contains("Provable robustness of each group"));
    }
}

#[test]
fn a_search_shows_where_small_radii_lie() {
    let grid: Vec<f64> = (0..=1000).map(|step| f64::from(step) / 1000.0).collect();
    let job = job(&numbers(2), 16, &grid);
    let metadata =
        Metadata { question: Question::Radius { tolerance: 0.001 }, ..Metadata::default() };
    let run = Written::with(&job, metadata, &History::default(), |_, sample| {
        let at = sample as usize;
        findings(0, [(grid[at], robust()), (grid[at + 1], vulnerable(&[0.0, 1.0]))])
    });
    assert_eq!(run.summary.radii, grid[..=20]);
    let table = run.summary.table();
    let robust = table.lines().filter_map(|line| line.split_whitespace().nth(1)?.parse().ok());
    assert_eq!(robust.skip(1).collect::<Vec<u32>>(), [16, 14, 12, 10, 8, 6, 4, 2, 0], "{table}");
}
