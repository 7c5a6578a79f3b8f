//! ARFF, zip archives, one-hot labels, and the formats that are only named.

use std::io::Write;

use svmcert_formats::ReadOptions;
use tempfile::TempDir;

use crate::support::*;

const ARFF: &str = "% Collected: May, 2020\n@RELATION 'a b'\n\n@attribute 'the u' REAL\n\
    @attribute v\t{2.25, 0}\n@attribute kind{cat,'dog'}\n@DATA\n% rows\n";

fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = rawzip::ZipArchiveWriter::new(Vec::new());
    for (name, contents) in files {
        let (mut entry, config) = archive.new_file(*name).start().unwrap();
        let mut writer = config.wrap(&mut entry);
        writer.write_all(contents).unwrap();
        let (_, descriptor) = writer.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}

fn npy(rows: &[&[u8]]) -> Vec<u8> {
    let shape = (rows.len(), rows[0].len());
    let header = format!("{{'descr': '|u1', 'fortran_order': False, 'shape': {shape:?}}}\n");
    [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), &rows.concat()].concat()
}

#[test]
fn arff_rows_are_dense_or_sparse() {
    for rows in [
        "0.5,0,cat\n-1,2.25,dog\n0,0,cat",
        " 0.5 , '0' ,\"cat\" % a remark\r\n-1\t2.25\t'dog', {2}\n0,0,cat,\n",
        "0.5 0 cat\n-1  2.25 'dog' {2}\n0 0 cat % a remark\n",
        "{0 0.5, 1 0}\n{0 -1,2 'dog'}, {3}\n{1 0}\n",
    ] {
        let inputs = load_texts(SAVER, [ARFF, rows].concat()).unwrap();
        assert_eq!(points(&inputs), [[0.5, 0.0], [-1.0, 2.25], [0.0, 0.0]], "{rows}");
        assert_eq!(labels(&inputs), ["cat", "dog", "cat"]);
        assert_eq!(inputs.source_map.headings(), ["the u", "v"]);
    }
    for (row, words) in [
        ("?,0,cat", "column 1 (`the u`): the value is missing"),
        ("1,0", "expected 3 cells, found 2"),
        ("1,0,'cat", "closing quote"),
        ("{1 0, 0 1}", "must ascend"),
        ("{3 1}", "attributes"),
        ("{0 1", "`}`"),
    ] {
        assert_refused(
            load_texts(SAVER, [ARFF, "1,0,dog\n", row].concat()),
            "data, line 10",
            words,
        );
    }
    assert_refused(load_texts(SAVER, "@relation a\n@attribute u real\n"), "data, line 2", "@data");
}

#[test]
fn arff_has_categories_and_gaps() {
    let mut text = "@relation staff\n".to_owned();
    for name in ["left", "sex", "job", "region", "age", "income", "remote"] {
        text += &format!("@attribute {name} string\n");
    }
    let model = fixture_bytes("tables/staff.svmcert");
    let arff = load_texts(&model, text + "@data\nno,male,'sales, retail',NA,30,?,1\n").unwrap();
    let csv = "left,sex,job,region,age,income,remote\nno,male,\"sales, retail\",NA,30,,True\n";
    assert_eq!(arff.data, load_texts(&model, csv).unwrap().data);
}

#[test]
fn a_zip_of_one_file_is_that_file() {
    let model = zip(&[("m/m.dat", SAVER.as_bytes()), ("__MACOSX/m/._m.dat", b"\0\x05")]);
    let data = zip(&[("d.csv", b"cat,0.5,0\n")]);
    assert_eq!(points(&load_texts(&model, &data).unwrap()), [[0.5, 0.0]]);
    let workbook = zip(&[("d.xlsx", &fixture_bytes("data/pandas.xlsx"))]);
    let inputs = load_texts(fixture_bytes("runtimes/onnx-frame.model"), workbook).unwrap();
    assert_eq!(points(&inputs), saved_samples().0);

    let changed: Vec<u8> = data.iter().map(|&b| if b == b'5' { b'6' } else { b }).collect();
    assert_refused(load_texts(SAVER, changed), "data", "checksum");
    assert_refused(load_texts(SAVER, &data[..50]), "data", "damaged or unfinished zip");
    assert_refused(load_texts(SAVER, zip(&[("a.csv", b"1"), ("b.csv", b"2")])), "data", "unzip it");
}

#[test]
fn a_label_file_may_have_booleans_titles_and_a_second_column() {
    let folder = TempDir::new().unwrap();
    let read = |model: &str, text: &str| {
        let labels = Some(write(&folder, "labels", text));
        load_with(model, "0.5,1\n1.5,0\n2.5,0\n", ReadOptions { labels, ..ReadOptions::default() })
    };
    let binary = SAVER.replace("cat", "0").replace("dog", "1");
    assert_eq!(labels(&read(&binary, "left\nTrue\nFalse\nFalse\n").unwrap()), ["1", "0", "0"]);
    for text in [
        "Test set\n\nkind\ncat\ndog\ndog\n",
        "kind,id\ncat,7\ndog,8\ndog,9\n",
        "id,kind\n7,cat\n8,dog\n9,dog\n",
    ] {
        assert_eq!(labels(&read(SAVER, text).expect(text)), ["cat", "dog", "dog"]);
    }
    // An index may look like the classes.
    assert_eq!(labels(&read(&binary, ",y\n0,2\n1,1\n0,0\n").unwrap()), ["2", "1", "0"]);
    // As pandas writes a series with a gap.
    assert_refused(read(SAVER, "kind\ncat\n\"\"\ndog\n"), "labels, line 1", "`kind` is no class");
    assert_eq!(labels(&read(SAVER, "label\nfox\ncat\ndog\n").unwrap()), ["fox", "cat", "dog"]);
}

#[test]
fn one_hot_labels_follow_the_classes_order() {
    let folder = TempDir::new().unwrap();
    let read = |model: &str, rows: &[&[u8]]| {
        let labels = Some(write(&folder, "y", npy(rows)));
        load_with(model, "0.5,0\n0,0.5\n", ReadOptions { labels, ..ReadOptions::default() })
    };
    let reversed = SAVER.replace("cat", "10").replace("dog", "2");
    assert_eq!(labels(&read(SAVER, &[&[0, 1], &[1, 0]]).unwrap()), ["dog", "cat"]);
    assert_eq!(labels(&read(&reversed, &[&[0, 1], &[1, 0]]).unwrap()), ["10", "2"]);
    assert_eq!(
        labels(&read(&reversed.replace("10", "1"), &[&[0, 1, 0], &[0, 0, 1]]).unwrap()),
        ["1", "2"]
    );
    assert_refused(read(SAVER, &[&[0, 1], &[1, 1]]), "y", "row 1, from 0, is not one-hot");
    assert_refused(read(SAVER, &[&[0, 1, 0], &[1, 0, 0]]), "y", "argmax");
    let arrays = zip(&[("X.npy", &npy(&[&[1, 0], &[0, 1]])), ("y.npy", &npy(&[&[0, 1], &[1, 0]]))]);
    assert_eq!(labels(&load_texts(SAVER, arrays).unwrap()), ["dog", "cat"]);
}

#[test]
fn other_formats_are_named_without_their_bytes() {
    let noise: Vec<u8> = (1..=255).cycle().step_by(7).take(900).collect();
    for (start, words) in [
        (&b"MATLAB 5.0 MAT-file"[..], "MATLAB"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b"ARROW1\0\0", "Feather"),
        (b"X\n\0\0\0\x03", "R object"),
        (b"$FL2@(#) SPSS", "SPSS"),
        (b"<stata_dta><header>", "Stata"),
        (b"SQLite format 3\0", "SQLite"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", ".xls"),
        (b"\x89PNG\r\n", "an image"),
        (b"\x80\x04\x95", "pickle"),
        (b"[\n {\"u\": 1}", "JSON"),
        (b"<!DOCTYPE html>", "web page"),
        (b"svm_type c_svc\n", "give the model first"),
        (b"PAR1\x15\x04", "damaged or unfinished Parquet"),
        (b"", "a binary file of an unknown kind"),
    ] {
        let message = load_texts(SAVER, [start, &noise].concat()).unwrap_err().to_string();
        assert!(
            message.contains(words) && message.is_ascii() && !message.contains('\\'),
            "{message}"
        );
    }
    let spreadsheet = zip(&[("mimetype", b"x"), ("content.xml", b"x")]);
    assert_refused(load_texts(SAVER, spreadsheet), "data", "OpenDocument");
}

#[test]
fn a_small_workbook_cannot_claim_a_huge_table() {
    let workbook = |cells: &str| {
        let kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
        let link = |what: &str, to: &str| {
            format!(
                "<Relationships><Relationship Id='a' Type='{kind}/{what}' Target='{to}'/></Relationships>"
            )
        };
        let sheets = format!(
            "<workbook xmlns:r='{kind}'><sheets><sheet name='s' r:id='a'/></sheets></workbook>"
        );
        zip(&[
            ("_rels/.rels", link("officeDocument", "xl/workbook.xml").as_bytes()),
            ("xl/workbook.xml", sheets.as_bytes()),
            ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/s.xml").as_bytes()),
            (
                "xl/worksheets/s.xml",
                format!("<worksheet><sheetData>{cells}</sheetData></worksheet>").as_bytes(),
            ),
        ])
    };
    let cell = |place: &str| format!("<c r='{place}'><v>0.5</v></c>");
    let far = load_texts(SAVER, workbook(&(cell("A1048576") + &cell("B1048576")))).unwrap();
    assert_eq!((points(&far), far.source_map.line(0)), (vec![vec![0.5; 2]], Some(1 << 20)));
    let tall: String = (2..300_000).map(|row| cell(&format!("A{row}"))).collect();
    assert_refused(
        load_texts(SAVER, workbook(&(cell("XFD1") + &tall))),
        "data",
        "exceeds the limit",
    );
    assert_refused(load_texts(SAVER, workbook(&cell("A2000000"))), "data", "damaged");
}
