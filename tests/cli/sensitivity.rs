//! `svmcert sensitivity`.

use crate::support::Sandbox;

/// The hard margin between (1, 0) and (−1, 0), so f(x) = x₁. Its derivatives by the first row are
/// (−x₁ − 1, x₂)/2, and by the second (x₁ − 1, −x₂)/2.
const MODEL: &str = "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 0\n\
    label 1 2\nnr_sv 1 1\nSV\n0.5 1:1 2:0\n-0.5 1:-1 2:0\n";
const TRAINING: &str = "label,=size,<b>\n1,1,0\n2,-1,0\n1,2,0\n";
const SAMPLES: &str = "label,=size,<b>\n1,0.5,1\n2,-3,0\n";
const COMMAND: &str = "sensitivity two.model --train train.csv --data test.csv --noise 0.3";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, text) in [("two.model", MODEL), ("train.csv", TRAINING), ("test.csv", SAMPLES)] {
        sandbox.write(name, text);
    }
    sandbox
}

fn numbers(sandbox: &Sandbox, file: &str, column: &str) -> Vec<f64> {
    let cells = sandbox.column(&format!("run/sensitivity-{file}.csv"), column);
    cells.iter().map(|cell| (cell.parse::<f64>().unwrap() * 1e9).round() / 1e9).collect()
}

/// A LIBSVM model's own support vectors, on which training would give the same model.
fn support_vectors(model: &str) -> String {
    let field = |name| model.lines().find_map(|line| line.strip_prefix(name)).unwrap().split(' ');
    let counts = field("label ").zip(field("nr_sv "));
    let labels = counts.flat_map(|(label, count)| vec![label; count.parse().unwrap()]);
    let row = |(label, line): (&str, &str)| {
        let entries: Vec<_> = line.split(' ').filter(|word| word.contains(':')).collect();
        format!("{label} {}\n", entries.join(" "))
    };
    labels.zip(model.lines().skip_while(|&line| line != "SV").skip(1)).map(row).collect()
}

#[test]
fn every_output_has_the_closed_form() {
    let sandbox = sandbox();
    let table = sandbox.ok(&format!("{COMMAND} --out run")).stdout;
    for text in ["not proofs", "1 of 2 predictions could flip", "0.333 (row 2, B to A)"] {
        assert!(table.contains(text), "{table}");
    }
    assert_eq!(numbers(&sandbox, "scores", "score"), [0.5, -3.0]);
    assert_eq!(numbers(&sandbox, "scores", "first_order_worst_change"), [0.6, 0.9]);
    assert_eq!(numbers(&sandbox, "samples", "first_order_flip_noise"), [0.25, 1.0]);
    assert_eq!(numbers(&sandbox, "samples", "row_1"), [0.0, 1.0]);
    assert_eq!(sandbox.column("run/sensitivity-rows.csv", "category"), ["A", "A", "B"]);
    assert_eq!(numbers(&sandbox, "rows", "g"), [0.0, 0.0, 1.0]);
    assert_eq!(numbers(&sandbox, "rows", "first_order_worst_change"), [0.3375, 0.4125, 0.0]);
    assert_eq!(numbers(&sandbox, "features", "first_order_worst_change"), [0.6, 0.15]);
    assert_eq!(sandbox.column("run/sensitivity-features.csv", "feature"), ["'=size", "<b>"]);

    let page = sandbox.read("run/sensitivity.html");
    assert!(
        page.contains("could flip 1 of 2 predictions") && page.contains("<bdi>&lt;b&gt;</bdi>")
    );
    assert!(page.contains("C is unknown"));
    let printed = sandbox.ok(&format!("{COMMAND} --json"));
    assert_eq!(printed.stdout, sandbox.read("run/sensitivity.json"));
    assert_eq!(printed.json()["influential_rows"][0]["index"], 1);
    assert_eq!(printed.json()["costs"][0]["origin"], "unknown");
}

#[test]
fn a_cost_and_weights_bound_the_active_set() {
    let sandbox = sandbox();
    sandbox.write("weights.txt", "\u{feff}weight\r\n2\r\n1\r\n0\r\n");
    // Row 1 has α = 0.5 under a bound of 0.6, and α moves at most as fast as the noise.
    let options = "--cost 2 --class-weights 2=0.3 --weights weights.txt --json";
    let pair = &sandbox.ok(&format!("{COMMAND} {options}")).json()["pairs"][0];
    assert_eq!((&pair["active_set"]["row"], &pair["active_set"]["to"]), (&1.into(), &"C".into()));
    assert!((pair["active_set"]["noise"].as_f64().unwrap() - 0.1).abs() < 1e-12);
    assert_eq!(pair["categories"]["B"], 0);

    let header = format!("{:117}\n", "{'descr': '|u1', 'fortran_order': False, 'shape': (3,), }");
    sandbox
        .write("weights.txt", [b"\x93NUMPY\x01\0\x76\0", header.as_bytes(), &[2, 1, 0]].concat());
    assert_eq!(&sandbox.ok(&format!("{COMMAND} {options}")).json()["pairs"][0], pair);

    sandbox.write("weights.txt", "1,1\n1,1\n1,1\n");
    sandbox.run(&format!("{COMMAND} --weights weights.txt")).exited(2).said("1 column of weights");
    sandbox.write("weights.txt", "1\n1\n");
    sandbox
        .run(&format!("{COMMAND} --weights weights.txt"))
        .exited(2)
        .said("weights.txt: expected 3 weights");
}

#[test]
fn noise_is_in_the_units_before_a_scale_file() {
    let sandbox = sandbox();
    sandbox.write("range", "x\n-1 1\n1 0 20\n2 -10 10\n");
    sandbox.write("train.csv", "1,20,0\n2,0,0\n");
    sandbox.write("test.csv", "1,15,10\n");
    sandbox.ok(&format!("{COMMAND} --scale range --label-column first --out run"));
    assert_eq!(numbers(&sandbox, "samples", "first_order_flip_noise"), [2.5]);
}

#[test]
fn libsvm_models_of_every_kernel_have_their_cost_inferred() {
    let sandbox = Sandbox::new();
    sandbox.copy("tests/fixtures", "fixtures");
    for (kernel, cost) in [("linear", 1.0), ("polynomial", 2.0), ("rbf", 4.0), ("sigmoid", 3.0)] {
        let model = format!("fixtures/multi-{kernel}.model");
        sandbox.write("train.svm", support_vectors(&sandbox.read(&model)));
        let data = "--data fixtures/multi.csv --limit 40";
        let command = format!("sensitivity {model} --train train.svm {data} --noise 0.01 --json");
        let summary = sandbox.run(&format!("{command} --out run")).json();
        assert_eq!(summary["costs"][0]["cost"], cost, "{kernel}");
        let expected = sandbox.read(&format!("fixtures/multi-{kernel}.expected"));
        let predicted = sandbox.column("run/sensitivity-samples.csv", "predicted");
        assert_eq!(predicted, expected.lines().take(40).collect::<Vec<_>>());

        // A label flips when the vote of the pair beside it does.
        let figures = summary["predictions"].as_array().unwrap().iter().filter_map(|sample| {
            let read = |name: &str| sample[name].as_f64();
            Some([read("flip_noise")? * read("worst_change")?, 0.01 * read("score")?.abs()])
        });
        let gaps: Vec<_> = figures.map(|[found, expected]| (found - expected).abs()).collect();
        assert!(gaps.len() >= 10 && gaps.iter().all(|&gap| gap < 1e-12), "{kernel}: {gaps:?}");
        let mut failures = summary["pairs"].as_array().unwrap().iter().map(|pair| &pair["failure"]);
        assert!(failures.all(|it| it.is_null() || it["hypothesis"] == "no-free-vector"));

        let pair = sandbox.run(&format!("{command} --classes 5,2")).json();
        assert_eq!(pair["pairs"][0]["active_set"], summary["pairs"][4]["active_set"]);
        assert_eq!(pair["pairs"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn rounding_is_not_shown_as_influence() {
    let sandbox = sandbox();
    // Every kernel value between two points underflows, as with unscaled features.
    let header = MODEL.split_inclusive("SV\n").next().unwrap().replace("linear", "rbf\ngamma 1e4");
    let header = header.replace("total_sv 2", "total_sv 3").replace("nr_sv 1 1", "nr_sv 2 1");
    let vectors = "0.6667 1:1.1 2:0.3\n0.6667 1:2.3 2:0.7\n-1.3334 1:-1.7 2:0.1\n";
    sandbox.write("two.model", header.replace("rho 0", "rho -0.3333") + vectors);
    sandbox.write("train.csv", "label,=size,<b>\n1,1.1,0.3\n1,2.3,0.7\n2,-1.7,0.1\n");
    let table = sandbox.ok(&format!("{COMMAND} --out run")).stdout;
    assert!(table.contains("To first order, 0 of 2") && !table.contains("inf"), "{table}");
    assert!(!table.contains("hangs on") && !sandbox.read("run/sensitivity.html").contains("Hangs"));
    assert_eq!(sandbox.column("run/sensitivity-samples.csv", "first_order_flip_noise"), ["inf"; 2]);
}

#[test]
fn duplicate_rows_are_named_and_get_no_numbers() {
    let sandbox = sandbox();
    sandbox.write("train.csv", format!("{TRAINING}2,-1,0\n"));
    let table = sandbox.run(&format!("{COMMAND} --out run")).exited(3).said("incomplete").stdout;
    assert!(table.contains("duplicate rows") && table.contains("rows 1, 3"), "{table}");
    assert_eq!(sandbox.column("run/sensitivity-scores.csv", "first_order_worst_change"), ["", ""]);
    assert!(sandbox.read("run/sensitivity.html").contains("No prediction has an estimate"));
}

#[test]
fn other_training_sets_and_other_models_are_refused() {
    let sandbox = sandbox();
    for (training, cause) in [
        ("1,1,0\n2,-2,0\n", "support vector 1 is not among the training rows"),
        ("2,1,0\n1,-1,0\n", "has another label"),
        ("1,1,0\n2,-1,0\n1,0.5,7\n", "training row 2 lies inside the margin"),
        ("1,1,0\n2,-1,0\n3,5,5\n", "not one of the model's classes"),
    ] {
        sandbox.write("train.csv", format!("label,=size,<b>\n{training}"));
        sandbox.run(COMMAND).exited(2).said("train.csv does not fit two.model").said(cause);
    }
    sandbox.write("train.csv", TRAINING);
    sandbox.write("test.csv", "label,<b>,=size\n1,1,0.5\n");
    sandbox.run(COMMAND).exited(2).said("columns in different orders");

    sandbox.write("test.csv", SAMPLES);
    let liblinear =
        "solver_type L2R_L2LOSS_SVC\nnr_class 2\nlabel 1 2\nnr_feature 2\nbias -1\nw\n1\n0\n";
    sandbox.write("two.model", liblinear);
    sandbox.run(COMMAND).exited(2).said("LIBLINEAR");
}

#[test]
fn a_nu_svc_never_passes_for_a_c_svc() {
    let sandbox = sandbox();
    let nu = MODEL.replace("c_svc", "nu_svc");
    let wide = "\u{feff}".encode_utf16().chain(nu.encode_utf16()).flat_map(u16::to_le_bytes);
    for bytes in [wide.collect(), nu.into_bytes()] {
        sandbox.write("two.model", bytes);
        sandbox.run(&format!("{COMMAND} --cost 1")).exited(2).said("this is a nu-SVC");
    }
    sandbox.write("two.model", "ovo 2 2 linear 1 1 2 1\n0.5 -0.5\n1 0\n-1 0\n0\n");
    sandbox.run(COMMAND).exited(2).said("C-SVC or a nu-SVC").said("--cost");
    sandbox.run(&format!("{COMMAND} --cost 0.4")).exited(2).said("A nu-SVC has no C");
    assert_eq!(sandbox.ok(&format!("{COMMAND} --cost 1 --json")).json()["may_flip"], 1);
}

#[test]
fn only_its_own_files_are_replaced() {
    let sandbox = sandbox();
    let verify = "verify two.model --data test.csv --eps 0.1 --out run";
    sandbox.ok(verify);
    sandbox.copy(sandbox.path("run"), "before");
    for noise in ["0.3", "0.6"] {
        sandbox.ok(&format!("{} --out run", COMMAND.replace("0.3", noise)));
    }
    assert_eq!(numbers(&sandbox, "scores", "first_order_worst_change"), [1.2, 1.8]);
    sandbox.assert_same_results("run", "before");
    sandbox.ok(verify);

    sandbox.write("mine/sensitivity-rows.csv", "notes");
    sandbox.run(&format!("{COMMAND} --out mine")).exited(2).said("would be overwritten");
    assert_eq!(sandbox.read("mine/sensitivity-rows.csv"), "notes");
    assert_eq!(sandbox.path("mine").read_dir().unwrap().count(), 1);
}

#[test]
fn each_feature_may_have_its_own_noise() {
    let sandbox = sandbox();
    sandbox.write("radii.txt", "1\n0\n");
    let command = "sensitivity two.model --train train.csv --data test.csv --out run";
    // At the first sample the derivatives' sizes sum to 1 in each feature. The
    // first feature's training values are 1, −1 and 2, and the second's are all 0.
    let deviation = (14.0_f64 / 9.0).sqrt();
    for (options, first, second) in [
        ("", 0.01 * deviation, 0.0),
        ("--noise 50%", 0.5 * deviation, 0.0),
        ("--noise <b>=0.25", 0.0, 0.25),
        ("--noise 0.3 --feature-radii radii.txt", 0.3, 0.0),
    ] {
        sandbox.ok(format!("{command} {options}").trim());
        let found = &sandbox.column("run/sensitivity-samples.csv", "first_order_worst_change")[0];
        assert!(
            (found.parse::<f64>().unwrap() - first - second).abs() < 1e-8,
            "{options}: {found}"
        );
    }
    sandbox.run(&format!("{command} --noise size=1")).exited(2).said("is not one of the model's");
    for noise in ["0", "-1%", "any", "<b>=any", "inf"] {
        sandbox.run(&format!("{command} --noise={noise}")).exited(2).said("expected a share");
    }
}
