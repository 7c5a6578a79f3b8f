//! Earlier audits, and users' text in every place that shows it.

use svmcert_report::{History, InputFile, Metadata, PastRun, Summary};

use crate::support::*;

#[test]
fn the_trend_has_each_runs_own_figures() {
    let (now, other) = (job(&numbers(2), 100, &[0.1, 0.2]), job(&numbers(2), 100, &[0.05, 0.2]));
    let past = |seed, job| Written::new(job, random_findings(job, seed)).summary;
    let mut edited = past(3, &now);
    edited.settings.budget *= 2.0;
    let file = InputFile { role: "model".into(), path: "m-v2".into(), blake3: "12".into() };
    edited.inputs.push(file);
    let summaries =
        [past(1, &other), past(2, &now), edited, Summary { complete: false, ..past(4, &now) }];
    let run =
        |(night, summary)| PastRun { when: format!("night {night}"), passed: night < 2, summary };
    let history = History { runs: summaries.into_iter().enumerate().map(run).collect() };
    let run = Written::with(&now, Metadata::default(), &history, random_findings(&now, 5));

    let of = |summary: &Summary, row: usize| {
        summary.classifiers[0].rows[row].certified_accuracy.unwrap()
    };
    let row =
        |name: &str, summary| [name.to_owned(), percent(of(summary, 0)), percent(of(summary, 1))];
    let mut expected = [
        row("this run", &run.summary),
        ["night 3 incomplete new effort", "–", "–"].map(String::from),
        row("night 2 failed new effort, model", &history.runs[2].summary),
        row("night 1 passed", &history.runs[1].summary),
        row("night 0 passed", &history.runs[0].summary),
    ];
    expected[4][1] = "–".into();
    assert_eq!(run.table("audits")[1..], expected);
    let gains = [0, 1].map(|row| of(&run.summary, row) - of(&history.runs[1].summary, row));
    assert!(gains[0] < gains[1] && gains[1] < 0.0, "{gains:?}");
    run.says(&format!("certified accuracy fell by up to {} points, at ε = 0.1", -gains[0]));
}

#[test]
fn a_rise_in_accuracy_does_not_hide_a_fall_in_robustness() {
    let job = job(&numbers(2), 10, &[0.1]);
    // All ten were robust, and five right. Now all are right, and eight robust.
    let summary = Written::new(&job, |_, _| findings(0, [(0.1, robust())])).summary;
    let history = History { runs: vec![PastRun { when: "then".into(), passed: true, summary }] };
    let run = Written::with(&job, Metadata::default(), &history, |_, sample| {
        let verdict = if sample < 8 { robust() } else { vulnerable(&[0.1, 0.1]) };
        findings(sample as usize % 2, [(0.1, verdict)])
    });
    run.says("its certified accuracy at ε = 0.1 is 80%");
    run.says("provable robustness fell by up to 20 points");
}

#[test]
fn years_of_audits_add_little() {
    let job = job(&numbers(2), 10, &[0.1, 0.2, 0.3, 0.4, 0.5]);
    let alone = Written::new(&job, random_findings(&job, 1));
    let run =
        |night| PastRun { when: format!("{night}"), passed: true, summary: alone.summary.clone() };
    let history = History { runs: (0..3000).map(run).collect() };
    let run = Written::with(&job, Metadata::default(), &history, random_findings(&job, 1));
    run.says("in this audit and the 90 before it");
    run.says("Since the last passing audit, certified accuracy is unchanged");
    assert_eq!(run.table("audits")[2][0], "2999 passed");
    assert!(run.page.len() < alone.page.len() + 15_000);
}

#[test]
fn users_text_stays_text() {
    let texts = [
        "<script>alert(1)</script>",
        "\"'><img src=x onerror=alert(1)>",
        "=1+1",
        "{{ 7*7 }}{% x %}",
        "</svg>&amp;",
    ];
    let texts = texts.map(String::from);
    for text in &texts {
        let mut whole = job(&texts, 20, &[0.1, 0.2]);
        whole.classifiers[0].name = text.clone();
        let mut both = in_pairs(whole.clone());
        both.classifiers.extend(whole.classifiers.clone());
        for job in [in_pairs(whole.clone()), whole, both] {
            let metadata = Metadata {
                version: text.clone(),
                inputs: vec![InputFile {
                    role: text.clone(),
                    path: text.clone(),
                    blake3: text.clone(),
                }],
                fields: texts.iter().map(svmcert_common::Field::number).collect(),
                ..Metadata::default()
            };
            let summary = Written::new(&job, random_findings(&job, 1)).summary;
            let history =
                History { runs: vec![PastRun { when: text.clone(), passed: true, summary }] };
            let run = Written::with(&job, metadata, &history, random_findings(&job, 2));

            let ours = "!doctype html meta title link style body header main footer section div p h1 h2 h3 \
                a b i bdi br span small code table thead tr th td figure figcaption ul li dl dt dd details \
                summary svg line text polygon polyline circle";
            for tag in run.page.split('<').skip(1).map(|rest| rest.split_once('>').unwrap().0) {
                let name = tag.trim_start_matches('/').split(' ').next().unwrap();
                assert!(
                    ours.split(' ').any(|known| known == name) && !tag.contains("alert"),
                    "{tag}"
                );
            }
            assert_eq!(run.page.matches("<svg").count(), run.page.matches("</svg").count());
            for table in ["classes", "moves"].map(|class| run.table(class)) {
                assert!(table.iter().any(|row| row[0] == *text), "{table:?}");
            }
            run.says(&format!("{text} passed"));
        }
    }
}

#[test]
fn long_and_invisible_text_is_tamed() {
    let classes = ["é".repeat(100_000), "\u{202e}a\0".to_owned()];
    let job = job(&classes, 10, &[0.1]);
    let run = Written::new(&job, random_findings(&job, 1));
    run.says(&format!(" {0}…{0}", "é".repeat(150)));
    run.says("\\u{202e}a\\u{0}");
    assert!(run.page.len() < 50_000);
}
