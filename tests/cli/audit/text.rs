//! Users' text stays text.

use super::{ACCEPT, AUDIT, CHECK, audit, junit, ramp, train};

const NAME: &str = "=1+1 | <script>alert(1)</script> [a](http://b) `c` *d* ]]> ../..";

#[test]
fn addresses_and_mentions_do_not_become_links() {
    let sandbox = ramp(1);
    audit(&sandbox, &format!("{CHECK}name = 'a@b.org @@c #12'")).exited(0);
    assert!(sandbox.read("out/latest/summary.md").contains("a`@`b.org `@@`c `#`12"));
}

#[test]
fn hostile_names_and_labels_stay_text_everywhere() {
    let sandbox = ramp(10);
    let model = "@<img src=x>|.model";
    for (label, cell, shown) in [
        ("=1+1", "'=1+1", "=1+1"),
        (
            "<script>|&\u{1b}[2J\u{ffff}",
            "<script>|&\u{1b}[2J\u{ffff}",
            "<script>|&\\u{1b}[2J\\u{ffff}",
        ),
    ] {
        let rows: String = (0..10).map(|i| format!("\"{label}\",{i}.5,0\n")).collect();
        sandbox.write("hostile.csv", rows);
        let check = format!(
            "[[check]]\nname = \"{NAME}\\n# \\u0000\\u001b\"\nmodel = '{model}'\ndata = 'hostile.csv'\n\
             class_names = [\"{}\", 'no']\neps = 1\nmax_drop = 0\n\
             [[check]]\nname = '..'\nmodel = 'm.model'\ndata = 'ramp.csv'\neps = 1",
            label.replace('\u{1b}', "\\u001b")
        );
        train(&sandbox, model, 0);
        sandbox.write("audit.toml", check);
        sandbox.ok(ACCEPT);
        train(&sandbox, model, 100);
        let outcome = sandbox.run(AUDIT).exited(1).printed("7 samples regressed");
        assert!(!(outcome.stdout + &outcome.stderr).contains(['\u{1b}', '\0']));
        assert!(sandbox.path("out/latest/check/results.csv").exists());

        let (counts, text) = junit(&sandbox);
        assert_eq!(counts, [1, 0, 0]);
        assert!(text.contains(&format!("{NAME}\\n# \\u{{0}}")), "{text}");
        assert!(text.contains(&format!("sample 3 (label {shown})")), "{text}");

        let markdown = sandbox.read("out/latest/summary.md").replace("`@`", "");
        assert!(
            !markdown.contains(['<', '>', '[', '`', '*', '@', '\\', '\u{1b}', '\0']),
            "{markdown}"
        );
        assert!(markdown.contains("&#60;script&#62;alert(1)") && !markdown.contains("://"));
        assert_eq!(markdown.lines().filter(|line| line.starts_with('#')).count(), 3);
        for table in markdown.split("\n\n").filter(|block| block.starts_with('|')) {
            let mut widths = table.lines().map(|line| line.matches('|').count());
            let heading = widths.next().unwrap();
            assert!(widths.all(|width| width == heading), "{table}");
        }

        let changes = sandbox.read("out/latest/changes.csv");
        let row = format!(
            "\"'{NAME}\n# \0\u{1b}\",'@<img src=x>|,3,1.0,{cell},regressed,{cell},robust,no,"
        );
        assert!(changes.contains(&row), "{changes}");
    }
}
