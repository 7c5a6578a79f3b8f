//! The counts on the page.

use svmcert_common::{Classifier, Findings, Job, Verdict};
use svmcert_report::{History, Metadata, Question};

use crate::support::*;

#[test]
fn the_table_and_the_curve_equal_the_summary() {
    let job = job(&numbers(3), 300, &[0.125, 0.25, 0.5, 1.0]);
    let run = Written::new(&job, random_findings(&job, 1));
    let rows = &run.summary.classifiers[0].rows;
    let cells = rows.iter().map(|row| {
        let shares =
            [row.provable_robustness, row.robustness_upper_bound, row.certified_accuracy.unwrap()];
        let counts = [row.robust, row.unknown, row.vulnerable].map(|count| count.to_string());
        [&[row.eps.to_string()][..], &shares.map(percent), &counts].concat()
    });
    assert_eq!(run.table("radii")[1..], cells.collect::<Vec<_>>());
    let focus = rows.iter().rfind(|row| row.robust >= 150).unwrap();
    run.says(&format!("of samples provably keep their prediction at ε = {}", focus.eps));

    // The grid lines at 0% and 100% give the scale of the band's corners.
    let number = |text: &&str| text.parse::<f64>().unwrap();
    let [left, right] = [" x1=\"", " x2=\""].map(|name| number(&run.between(name, "\"")[0]));
    let grid: Vec<f64> = run.between(" y1=\"", "\"").iter().map(number).collect();
    let (bottom, top) = (grid[0], grid[grid.len() - 1]);
    let band = run.between("<polygon", "/>")[0].split('"').nth_back(1).unwrap();
    let lower = rows.iter().map(|row| (row.eps, row.provable_robustness));
    let upper = rows.iter().rev().map(|row| (row.eps, row.robustness_upper_bound));
    assert_eq!(band.split_whitespace().count(), 8);
    for (corner, (eps, share)) in band.split_whitespace().zip(lower.chain(upper)) {
        let (x, y) = corner.split_once(',').unwrap();
        assert!((number(&x) - (left + eps * (right - left))).abs() <= 1.0, "{corner}");
        assert!((number(&y) - (bottom + share / 100.0 * (top - bottom))).abs() <= 1.0, "{corner}");
    }
}

#[test]
fn the_classes_equal_counts_from_the_csv() {
    let whole = job(&numbers(4), 200, &[0.1, 0.2, 0.3]);
    for job in [in_pairs(whole.clone()), whole] {
        let run = Written::new(&job, random_findings(&job, 2));
        let (table, results) = (run.table("classes"), run.results());
        assert_eq!(table.len(), 5);
        for cells in &table[1..] {
            for (column, eps) in (1..).zip(["0.1", "0.2", "0.3"]) {
                let own =
                    results.iter().filter(|row| row["label"] == cells[0] && row["eps"] == eps);
                let own: Vec<_> = own.collect();
                let share = |count: usize| percent(100.0 * count as f64 / own.len() as f64);
                let with = |verdict| own.iter().filter(|row| row["verdict"] == verdict).count();
                let bounds = [with("robust"), own.len() - with("vulnerable")].map(share);
                assert_eq!(cells[column], bounds.join(" to "));
                let correct = own.iter().filter(|row| row["predicted"] == row["label"]).count();
                assert_eq!(cells[4..], [own.len().to_string(), share(correct)]);
            }
        }
    }
}

#[test]
fn the_matrix_has_each_pair_in_its_place() {
    let classes = ["10", "2", "-1", "a vs b"].map(String::from);
    let job = in_pairs(job(&classes, 200, &[0.1]));
    let run = Written::new(&job, random_findings(&job, 3));
    let matrix = run.table("matrix");
    assert_eq!(matrix[0], ["", "-1", "2", "10", "a vs b"]);
    let place = |class: &String| matrix[0].iter().position(|heading| heading == class).unwrap();
    for (pair, result) in job.classifiers.iter().zip(&run.summary.classifiers) {
        let [a, b] = [0, 1].map(|side| place(&pair.model.classes()[side]));
        let expected = result.rows[0].provable_robustness.floor().to_string();
        assert_eq!([&matrix[a][b], &matrix[b][a]], [&expected; 2]);
    }
    let least = run.summary.classifiers.iter().min_by_key(|pair| pair.rows[0].robust).unwrap();
    run.says(&format!("The weakest of 6 pairs, {}, ", &least.name[2..]));
}

#[test]
fn large_jobs_give_small_pages_that_state_their_caps() {
    let pairs = in_pairs(job(&numbers(100), 100, &[0.1, 0.2]));
    let classes = job(&numbers(150), 150, &(1..=1000).map(f64::from).collect::<Vec<_>>());
    let few = job(&numbers(2), 4, &[0.1, 0.2]);
    let named = |name| Classifier { name, ..few.classifiers[0].clone() };
    let models = Job { classifiers: numbers(300).into_iter().map(named).collect(), ..few.clone() };
    let cases = [
        (pairs, ["the 24 of 100 classes", "The curves of the 48 weakest pairs"]),
        (classes, ["These are 100 of 150 classes", "10 of the 1,000 radii"]),
        (models, ["The first 20 have a section", "The table has the first 200"]),
    ];
    for (job, caps) in cases {
        let run = Written::new(&job, random_findings(&job, 4));
        caps.iter().for_each(|cap| run.says(cap));
        assert!(run.page.len() < 500_000, "{} bytes", run.page.len());
    }
}

#[test]
fn any_radii_can_be_drawn() {
    let lists: [&[f64]; 8] = [
        &[0.0],
        &[0.3],
        &[0.0, 5e-324],
        &[1e-300, 2e-300],
        &[1e-9, 1e-3, 1.0, 1e3],
        &[5e-324, 1.0, f64::MAX],
        &[0.0, f64::MAX],
        &[1.0, 1.0 + f64::EPSILON],
    ];
    for radii in lists {
        let job = job(&numbers(2), 20, radii);
        let run = Written::new(&job, random_findings(&job, 5));
        let table = run.table("radii");
        assert_eq!(table.len(), radii.len() + 1);
        for (row, &eps) in table[1..].iter().zip(radii) {
            let shown: f64 = row[0].replace('…', "").parse().unwrap();
            let is_cut = row[0].contains('…') && (0.99 * eps..eps).contains(&shown);
            assert!(shown == eps || is_cut, "{eps} is shown as {}", row[0]);
        }
        assert_eq!(run.page.contains("<svg"), radii.len() > 1);
        assert!(!run.page.contains("NaN"), "{radii:?}");
    }
}

#[test]
fn a_radius_search_leads_with_its_median() {
    let job = job(&numbers(2), 3, &(0..=1000).map(f64::from).collect::<Vec<_>>());
    let metadata =
        Metadata { question: Question::Radius { tolerance: 1.0 }, ..Metadata::default() };
    let run = Written::with(&job, metadata, &History::default(), |_, sample| {
        let eps = f64::from(sample + 1) * 33.0;
        findings(0, [(eps, robust()), (eps + 1.0, vulnerable(&[0.0, 1.0]))])
    });
    run.says(
        "half of the samples provably keep their prediction up to ε = 66 By ε = 67, more than half",
    );
    // The table spends its rows where the curve falls.
    let radii: Vec<_> = run.table("radii")[1..].iter().map(|row| row[0].clone()).collect();
    assert_eq!(radii.join(" "), "10 20 30 40 50 60 70 80 90 100");
}

#[test]
fn an_incomplete_run_says_so_first() {
    let job = job(&numbers(2), 5, &[0.1]);
    let run = Written::new(&job, |_, sample| match sample {
        0 | 1 => findings(0, [(0.1, robust())]),
        2 => findings(0, [(0.1, Verdict::Error("out of <memory>".into()))]),
        _ => Findings::default(),
    });
    assert!(run.between("<header>", "<h1>")[0].contains("This run is incomplete"));
    assert!(run.between("<title>", "</title>")[0].starts_with("Incomplete"));
    run.says("2 of 5 samples did not finish");
    run.says("1 of 5 samples failed, the first with: out of <memory>.");
    assert!(!Written::new(&job, random_findings(&job, 6)).page.contains("ncomplete"));

    // A run may be stopped before its first result.
    for job in [in_pairs(crate::support::job(&numbers(3), 1, &[0.1, 0.2])), job] {
        Written::new(&job, |_, _| Findings::default()).says("did not finish");
    }
}
