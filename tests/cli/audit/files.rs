//! What an audit file may say.

use super::{CHECK, audit, ramp};

#[test]
fn each_mistake_is_named_with_its_line_before_any_work() {
    let sandbox = ramp(10);
    sandbox.write("bare.csv", "1,0\n5,0\n");
    let edit = |from, to| CHECK.replace(from, to);
    let add = |line| format!("{CHECK}{line}");
    let cases = [
        (add("max_dorp = 1"), "line 9: unknown key `max_dorp`; did you mean `max_drop`?"),
        (add("Min_Certified_Acuracy = 9"), "did you mean `min_certified_accuracy`?"),
        (add("max-step = 1"), "did you mean `max_steps`?"),
        (edit("model =", "modle ="), "line 6: unknown key `modle`; did you mean `model`?"),
        (edit("[[check]]", "[[checks]]"), "line 5: unknown key `checks`; did you mean `check`?"),
        (add("zzz = 1"), "the keys here are"),
        (add("max_drop = nan"), "line 9: `max_drop` takes numbers from 0 to 100"),
        (add("max_drop = -1"), "from 0 to 100"),
        (add("min_provable_robustness = 100.5"), "from 0 to 100"),
        (add("min_provable_robustness = 0.9"), "0.9 looks like a fraction"),
        (add("min_provable_robustness = 1.0"), "1 looks like a fraction"),
        (edit("eps = 1", "eps = [0, 1]\nmin_provable_robustness = [1.0, 0.9]"), "a fraction"),
        (edit("'ramp.csv'", r#""data\test.csv""#), "Windows path in single quotes"),
        (edit("'m.model'", r#""C:\Users\m.model""#), "Windows path in single quotes"),
        (add("max_drop = [1, 2]"), "lists 2, but `eps` lists 1"),
        (edit("eps = 1", "eps = [1, 2]\nmax_drop = [1]"), "lists 1, but `eps` lists 2"),
        (edit("eps = 1", "eps = [1, 1]\nmax_drop = [1, 2]"), "an eps is listed twice"),
        (add("max_drop = []"), "one or more"),
        (add("max_drop = true"), "cannot be true or false"),
        (add("max_drop = 1\nmax-drop = 100"), "line 10: `max_drop` is given twice"),
        (
            edit("'ramp.csv'", "'bare.csv'\nmin_certified_accuracy = 0"),
            "line 8: certified accuracy needs",
        ),
        (edit("eps = 1", "eps = -1"), "line 8: invalid value '-1' for `eps`"),
        (edit("eps = 1", ""), "line 5: a check needs"),
        (add("method = 'fast'"), "line 9: invalid value 'fast' for `method`"),
        (add("pairs = 'false'"), "takes true or false"),
        (add("pairs = true\nclasses = [1, 2]"), "cannot be used with"),
        (add("classes = ['1,2']"), "comma"),
        (add("out = 'elsewhere'"), "`out` belongs on the command line"),
        (add("threads = 2"), "`threads` belongs on the command line"),
        (add("clip = [0, 1]"), "the check at line 5: ramp.csv"),
        (edit("m.model", "absent.model"), "the check at line 5: absent.model"),
        (add("name = 'a'\n").repeat(2), "line 10: an earlier check is also named"),
        (add("limit = "), "line 9: this is not valid TOML"),
        (format!("{CHECK}limit = {}", "[".repeat(10_000)), "not valid TOML"),
        (CHECK.repeat(1000), "limit of 1000 models"),
        ("#".repeat(1 << 20), "over the limit of 1 MiB"),
    ];
    for (second, cause) in cases {
        assert_eq!(audit(&sandbox, &format!("{CHECK}{second}")).exited(2).said(cause).stdout, "");
    }
    for empty in ["", "# nothing\n", "check = []"] {
        audit(&sandbox, empty).exited(2).said("there is no [[check]]");
    }
    audit(&sandbox, &edit("[[check]]", "[check]")).exited(2).said("double brackets");
    audit(&sandbox, &format!("max_drop = 1\n{CHECK}")).exited(2).said("must come after");
    sandbox.write("audit.toml", b"\xff\xfe[\0");
    sandbox.run("audit audit.toml --out out").exited(2).said("UTF-8");
    sandbox.write("audit.toml", CHECK);
    sandbox.run("audit audit.toml --out out --cluster m.model").exited(2).said("access file");
    assert!(!sandbox.path("out").exists());
}

#[test]
fn keys_mean_what_the_options_of_verify_do() {
    let sandbox = ramp(10);
    sandbox.copy(sandbox.path("m.model"), "--help");
    sandbox.write("-x.csv", "1,0\n5,0\n-7,1\n");
    sandbox.write("--y", "1\n1\n2\n");
    sandbox.write("radii.txt", "1\n0\n");
    let check = "\u{feff}[[check]]\r\nmodels = ['--help', 'slow.model']\r\ndata = '-x.csv'\r\n\
        labels = '--y'\r\neps = ['1:2:1', 0.5]\r\nclip = [-10, inf]\r\nfeature-radii = 'radii.txt'\r\n\
        method = 'first-order'\r\nmax_steps = 1_000\r\npairs = false\r\nheader = false\r\nlimit = 2\r\n";
    audit(&sandbox, check).exited(0).printed("no gate");
    sandbox
        .ok("verify --data=-x.csv --labels=--y --eps 0.5,1,2 --clip -10,inf --limit 2 --out run \
        --feature-radii radii.txt --method first-order --max-steps 1000 -- --help slow.model");
    sandbox.assert_same_results("out/latest", "run");
}

#[test]
fn paths_and_the_default_folder_are_beside_the_file() {
    let sandbox = ramp(10);
    sandbox.write("ci/night.toml", CHECK.replace("= '", "= '../"));
    sandbox.ok("audit ci/night.toml");
    assert_eq!(sandbox.verdicts("ci/night-runs/latest"), "vvvrrrrrrr");
}
