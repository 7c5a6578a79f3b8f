//! Data files as people save them.

use svmcert_formats::{DecimalMark, LabelColumn, ReadOptions};

use crate::support::*;

#[test]
fn the_usual_ways_to_save_a_table_give_the_same_samples() {
    let utf16: Vec<u8> = "\u{feff}cat\t0.5\t0\r\ndog\t-1\t2.25\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let texts = [
        "cat,0.5,0\ndog,-1,2.25",
        "# 2 2\ncat,0.5,0\ndog,-1,2.25\n",
        "# 2 2,,\r\ncat,0.5,0,\r\n,,\r\ndog,-1,2.25,\r\n\r\n",
        "\"# 2 2\";;\ncat;0,5;0\ndog;-1;2,25\n",
        "\u{feff}cat,0.5,0\rdog,-1,2.25\r",
        "\n\nTest set 12:30,,\n\nkind,weight (kg),\"height, m\"\ncat,0.5,0\ndog,-1,2.25\n",
        "\"cat\",\"0.5\",\"0\"\n\"dog\",\"-1\",\"2.25\"\n",
        "cat,\"0,5\",0\ndog,-1,\"2,25\"\n",
        "sep=;\nkind;a;b\ncat;0,5;0\ndog;-1;2,25\n",
        "cat;0.5;0\ndog;-1;2.25\n",
        "cat\t0,5\t0\ndog\t-1\t2,25\n",
        "cat , 5e-1 , -0.0\n dog, -1., +2.25E0 \n",
        "  cat   0.5  0\n  dog  -1\t2.25\n",
        "cat|0.5|0\ndog|-1|2.25\n",
        "label,0,1\ncat,0.5,0\n# a comment\ndog,-1,2.25\n",
        "# made by hand\ncat qid:1 1:0.5 # 2:7\n\ndog\tqid:2\t1:-1  2:2.25 \r\n",
        "0.5,0,cat\n-1,2.25,dog\n",
        "a,Label,b\n0.5,cat,0\n-1,dog,2.25\n",
        "id,kind,a,b\n17,cat,0.5,0\n4,dog,-1,2.25\n",
        "cat 0:0.5\ndog 0:-1 1:2.25\n",
    ];
    for text in texts.iter().map(|text| text.as_bytes()).chain([&utf16[..]]) {
        let shown = String::from_utf8_lossy(text);
        let inputs = load_texts(SAVER, text).unwrap_or_else(|error| panic!("{shown}: {error}"));
        assert_eq!(points(&inputs), [[0.5, 0.0], [-1.0, 2.25]], "{shown}");
        assert_eq!(labels(&inputs), ["cat", "dog"], "{shown}");
    }
}

#[test]
fn labels_keep_their_text() {
    let inputs =
        load_texts(SAVER, "ankle boot,2,1\n\"a,\"\"b\"\"\",1,0\n\"#3\",2,0\nBZ,0,0\n").unwrap();
    assert_eq!(labels(&inputs), ["ankle boot", "a,\"b\"", "#3", "BZ"]);
}

#[test]
fn bad_or_ambiguous_data_names_the_line_and_the_cause() {
    for (text, line, words) in [
        ("cat,0,1\n\ndog,nan,1\n", 3, "column 2: the value is missing"),
        ("cat,0,1\r\ndog,0,-inf\r\n", 2, "column 3: expected a finite number"),
        ("cat,abc,1\ndog,0,1\n", 1, "`abc`"),
        ("cat,0,1\ndog,,1\n", 2, "column 2: the value is missing"),
        ("cat,0,1\ndog,1,\n", 2, "column 3: the value is missing"),
        ("cat,0,1\ndog,1,2,3\n", 2, "expected 3 cells, found 4"),
        ("cat,0,1\n,1,2\n", 2, "a label"),
        ("cat,0,1\n\"dog,1,2\n", 2, "closing quote"),
        ("cat,NA,NA\ndog,0,1\n", 1, "column 2: the value is missing"),
        ("cat,x,x\ndog,0,1\n", 1, "--header"),
        ("k,a,b\ncat,1,\ndog,0,1\n", 2, "column 3 (`b`): the value is missing"),
        ("0.5,1,cat\n0.5,1,,dog\n", 2, "expected 3 cells"),
        ("0,1,2\ncat,0,1\n", 1, "header or a sample"),
        ("cat,0,1\n#dog,0,1\n", 2, "whole sample"),
        ("#DIV/0!,1,cat\n0.5,1,dog\n", 1, "column 1: expected a number, found `#DIV/0!`"),
        ("0.5,1,cat\n#N/A,#N/A,dog\n", 2, "column 1: the value is missing"),
        ("#dog,0,1\ncat,0,1\n", 1, "whole sample"),
        ("# 3 2\ncat,0,1\n", 2, "ends after 1 of 3 rows"),
        ("# 1 2\ncat,0,1\ndog,0,1\n", 3, "goes on after the 1 rows"),
        ("# 1 3\ncat,0,1\n", 2, "expected 3 values, found 2"),
        ("# 1000000000000 2\ncat,0,1\n", 1, "limit"),
        ("0,5,1\n1,3,1\n2,4,4\n", 1, "--ignore-columns 1"),
        ("0.5,3,1\n", 1, "--label-column"),
        ("cat;1,234;5\n", 1, "--decimal"),
        ("cat;1.234;5\n", 1, "--decimal"),
        ("cat;0,5;5\ndog;1.234;5\n", 2, "another decimal mark"),
        ("cat,0.5,5\ndog,\"1,234\",5\n", 2, "another decimal mark"),
        ("cat 1:1\ndog 2:nan\n", 2, "finite"),
        ("cat 1:1\ndog 2:1 1:1\n", 2, "must ascend"),
        ("cat 1:1\ndog 1:1 2:\n", 2, "index:value"),
        ("cat 1:1\ndog 1:0,5\n", 2, "index:value"),
        ("1:1 2:1\n", 1, "one label"),
        ("1,2 1:1 2:1\n", 1, "one label"),
        ("cat 1:1\ndog 3:1\n", 2, "needs 3 features"),
    ] {
        assert_refused(load_texts(SAVER, text), &format!("data, line {line}"), words);
    }
    assert_refused(load_texts(SAVER, "cat,0,1,5\n"), "data", "it has 3 features, but");
    assert_refused(load_texts(SAVER, "kind,a,b\n"), "data", "no samples");
}

#[test]
fn options_settle_what_is_ambiguous() {
    let comma = ReadOptions { decimal: Some(DecimalMark::Comma), ..ReadOptions::default() };
    assert_eq!(points(&load_with(SAVER, "cat;1,234;5\n", comma.clone()).unwrap()), [[1.234, 5.0]]);
    assert_refused(load_with(SAVER, "cat;1.234;5\n", comma), "data, line 1", "decimal mark");

    let (model, text) = (fixture_text("zero-linear.model"), "8,3\n3,8\n");
    assert_refused(load_texts(&model, text), "data, line 1", "--label-column");
    let last = ReadOptions { label_column: Some(LabelColumn::Last), ..ReadOptions::default() };
    assert_eq!(labels(&load_with(&model, text, last).unwrap()), ["3", "8"]);
}
