//! Audits of a table with categories.

use std::fs;

use super::audit;
use crate::support::Sandbox;

fn check(keys: &str) -> String {
    format!("[[check]]\nmodel = 'staff.svmcert'\nmax_drop = 100\n{}", keys.replace("; ", "\n"))
}

#[test]
fn a_check_takes_vary_as_text_or_as_a_table() {
    let sandbox = Sandbox::staff();
    for vary in [
        "'age=2,sex=any,remote=any'",
        "['sex=any', 'age=2', 'remote=any']",
        "{ age = 2, sex = 'any', remote = 'any' }",
    ] {
        audit(&sandbox, &check(&format!("data = 'staff.parquet'; vary = {vary}"))).exited(0);
        let found = sandbox.column("out/latest/results.csv", "verdict");
        assert_eq!(found, sandbox.column("expected.csv", "verdict"));
    }
}

#[test]
fn varying_less_needs_accepting_and_varying_more_does_not() {
    let sandbox = Sandbox::staff();
    let csv = |keys: &str| check(&format!("data = 'staff.csv'; limit = 5; {keys}"));
    let parquet = csv("vary = 'age=2'").replace(".csv", ".parquet");
    for (hard, easy, why) in [
        (csv("vary = 'age=2'"), csv("vary = 'age=1'"), "`vary`"),
        (csv("vary = 'income=5%'"), csv("vary = 'income=4%'"), "`vary`"),
        (csv("vary = 'age=2,sex=any'"), csv("vary = 'age=2'"), "`vary`"),
        (csv("vary = 'job=any'"), csv("vary = { job = ['clerk', 'sales, retail'] }"), "`vary`"),
        (csv("vary = 'region=EU|NA'"), csv("vary = 'region=EU'"), "`vary`"),
        (csv("vary = 'age=2'"), csv("vary = 'age=2'; integers = 'age'"), "`integers`"),
        (csv("vary = 'age=2'"), parquet, "`integers`"),
    ] {
        let _ = fs::remove_dir_all(sandbox.path("out"));
        audit(&sandbox, &easy).exited(0);
        audit(&sandbox, &hard).exited(0);
        audit(&sandbox, &easy).exited(1).printed(why);
    }
}

#[test]
fn a_model_with_a_new_category_has_the_same_samples() {
    let sandbox = Sandbox::staff();
    let plain = "data = 'staff.csv'; vary = 'sex=any'";
    audit(&sandbox, &check(plain)).exited(0);
    sandbox.write("staff.svmcert", sandbox.read("next.svmcert"));
    audit(&sandbox, &check(&format!("{plain}; id_column = 'staff_no'")))
        .exited(0)
        .printed("1 passed");
}

#[test]
fn columns_with_like_names_are_told_apart() {
    let sandbox = Sandbox::staff();
    sandbox.write(
        "staff.svmcert",
        sandbox.read("staff.svmcert").replacen("\"age\"", "\"income %\"", 1),
    );
    sandbox.write("staff.csv", sandbox.read("staff.csv").replacen("age", "income %", 1));
    let varying = |name| check(&format!("data = 'staff.csv'; limit = 5; vary = '{name}=2'"));
    audit(&sandbox, &varying("income %")).exited(0);
    audit(&sandbox, &varying("Income %")).exited(0);
    audit(&sandbox, &varying("income")).exited(1).printed("`vary`");
}

#[test]
fn a_model_that_takes_another_column_has_the_same_samples() {
    let sandbox = Sandbox::staff();
    let model = sandbox.read("staff.svmcert");
    let rows = "age,income,sex,job,region,remote,bonus,left\n30,50,male,clerk,EU,0,5,no\n";
    sandbox.write("staff.csv", rows);
    let plain = check("data = 'staff.csv'; vary = 'sex=any'");
    audit(&sandbox, &plain).exited(0);
    let wider = model.replacen("\"note\"", "\"bonus\"", 1).replacen("[1,0,5,", "[1,0,6,", 1);
    sandbox.write("staff.svmcert", wider);
    audit(&sandbox, &plain).exited(0);
    sandbox.write("staff.csv", rows.replace("30,", "31,"));
    audit(&sandbox, &plain).exited(1).printed("have been replaced");
}
