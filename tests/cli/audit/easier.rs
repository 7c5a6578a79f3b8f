//! A drop gate needs `--accept` wherever a worse model could pass it.

use std::fs;

use super::{ACCEPT, AUDIT, CHECK, audit, ramp, train};

const GATE: &str = "max_drop = 1\n";
const OBSTACLE: &str = "cannot be compared with the last passing run";

#[test]
fn a_first_run_and_a_lost_history_need_accepting() {
    let sandbox = ramp(100);
    for gate in [GATE, "max_total_drop = 1"] {
        sandbox.write("audit.toml", format!("{CHECK}{gate}"));
        for _ in 0..2 {
            sandbox.run(AUDIT).exited(1).printed("history is new or lost").printed("--accept");
        }
        sandbox.ok(ACCEPT).printed("1 accepted");
        sandbox.ok(AUDIT).printed("1 passed");
        fs::remove_dir_all(sandbox.path("out")).unwrap();
    }
    sandbox.write("audit.toml", format!("{CHECK}min_provable_robustness = 90"));
    sandbox.ok(AUDIT);
}

#[test]
fn an_easier_check_needs_accepting_and_a_harder_one_does_not() {
    let sandbox = ramp(100);
    let data = sandbox.read("ramp.csv");
    let rows: Vec<_> = data.split_inclusive('\n').collect();
    sandbox.write("cut.csv", rows[70..].concat());
    sandbox.write("easy.csv", rows[99].repeat(100));
    sandbox.write("radii.txt", "1\n0.5\n");
    sandbox.write("domain.txt", "low,high\n0,100\n0,0.1\n");
    let keys = |keys: &str| {
        format!("[[check]]\nmodel = 'm.model'\n{}\nmax_drop = 100", keys.replace("; ", "\n"))
    };
    let plain = "data = 'ramp.csv'; eps = [0, 1]";
    let with = |more| format!("{plain}; {more}");
    for (hard, easy, why, is_reversible) in [
        (plain.into(), with("clip = [0, 100]"), "`clip`", true),
        (with("clip = [-1, inf]"), with("clip = [0, inf]"), "`clip`", true),
        (plain.into(), with("domain = 'domain.txt'"), "`domain`", true),
        (plain.into(), with("feature_radii = 'radii.txt'"), "`feature_radii`", false),
        (plain.into(), with("norm = 2"), "`norm`", true),
        (with("norm = 2"), with("norm = 1"), "`norm`", true),
        (with("norm = 2"), with("norm = 'cosine'"), "`norm`", false),
        (plain.into(), with("arithmetic = 'exact'"), "`arithmetic`", true),
        (plain.into(), with("limit = 99"), "it had 100 samples, and this run has 99", true),
        (plain.into(), with("classes = [1, 2]"), "it had this classifier", false),
        (plain.into(), plain.replace("[0, 1]", "[0, 0.5]"), "it had eps 1", false),
        (plain.into(), plain.replace("[0, 1]", "0"), "it had eps 1", true),
        (plain.into(), plain.replace("ramp", "cut"), "this run has 30", false),
        (plain.into(), plain.replace("ramp", "easy"), "have been replaced", false),
    ] {
        let _ = fs::remove_dir_all(sandbox.path("out"));
        audit(&sandbox, &keys(&hard)).exited(0);
        audit(&sandbox, &keys(&easy)).exited(1).printed(OBSTACLE).printed(why);
        sandbox.ok(ACCEPT);
        sandbox.ok(AUDIT);
        audit(&sandbox, &keys(&hard)).exited(i32::from(!is_reversible));
    }
}

#[test]
fn stating_what_was_already_assumed_needs_no_accepting() {
    let sandbox = ramp(100);
    audit(&sandbox, &format!("{CHECK}{GATE}")).exited(0);
    let stated = "scale = 'none'\ndecision = 'vote'\narithmetic = 'runtime'\nfeatures = 2";
    audit(&sandbox, &format!("{CHECK}{GATE}{stated}")).exited(0).printed("1 passed");
}

#[test]
fn added_samples_do_not_dilute_a_drop() {
    let sandbox = ramp(100);
    audit(&sandbox, &format!("{CHECK}{GATE}")).exited(0);
    sandbox.write("ramp.csv", sandbox.read("ramp.csv") + &"1,500,0\n".repeat(900));
    train(&sandbox, "m.model", 10);
    sandbox.run(AUDIT).exited(1).printed("from 97.00% to 87.00% of 100");
    train(&sandbox, "m.model", 1);
    sandbox.ok(AUDIT);
}

#[test]
fn more_effort_cannot_make_up_for_a_worse_model() {
    let sandbox = ramp(1);
    let check = "[[check]]\nmodel = 'digits.model'\ndata = 'digits.csv'\neps = 0.1\nclip = [0, 1]\n\
        limit = 30\nmax_drop = 0\n";
    audit(&sandbox, &format!("{check}budget = 0")).exited(0);
    let model = sandbox.read("digits.model");
    sandbox.write("digits.model", model.replace("gamma 0.125", "gamma 0.13"));
    audit(&sandbox, check).exited(1).printed("the effort has changed along with the model");
    sandbox.write("digits.model", model);
    sandbox.ok(AUDIT);
}

#[test]
fn a_removed_check_needs_accepting_if_it_had_a_drop_gate() {
    let sandbox = ramp(100);
    let [gated, plain] = ["gated", "plain"].map(|name| format!("{CHECK}name = '{name}'\n"));
    audit(&sandbox, &format!("{CHECK}{plain}{gated}{GATE}")).exited(0);
    audit(&sandbox, &format!("{CHECK}{gated}{GATE}")).exited(0);
    audit(&sandbox, CHECK).exited(1).printed("Check gated (removed): FAILED");
    sandbox.ok(ACCEPT);
    sandbox.ok(AUDIT);
}

#[test]
fn two_audits_cannot_share_a_history_but_one_can_move() {
    let sandbox = ramp(100);
    audit(&sandbox, &format!("{CHECK}{GATE}")).exited(0);
    train(&sandbox, "m.model", 10);
    sandbox.write("other.toml", CHECK);
    sandbox.run("audit other.toml --out out --accept").exited(2).said("its own --out");
    fs::rename(sandbox.path("audit.toml"), sandbox.path("moved.toml")).unwrap();
    sandbox.run("audit moved.toml --out out").exited(1).printed("from 97.00% to 87.00%");
}
