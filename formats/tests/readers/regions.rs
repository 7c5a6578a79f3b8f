//! Region files and frames.

use std::path::PathBuf;

use svmcert_common::{Bounds, Region};
use svmcert_formats::{Error, ImageFrame, Inputs, RegionOptions};
use tempfile::TempDir;

use crate::support::*;

const MODEL: &str = "ovo 3 2\nlinear\ncat 1\ndog 1\n1 -1\n1 0 0\n0 1 0\n0\n";
const DATA: &str = "kind,age,size,mass\ncat,1,0,2\n\ndog,3,0.5,9\n";

type Field = fn(&mut RegionOptions) -> &mut Option<PathBuf>;
const RADII: Field = |options| &mut options.feature_radii;
const DOMAIN: Field = |options| &mut options.domain;
const BOXES: Field = |options| &mut options.boxes;

/// Reads a file named `region`, and validates it for every sample.
fn read_into(inputs: &mut Inputs, field: Field, text: impl AsRef<[u8]>) -> Result<Region, Error> {
    let (folder, mut options) = (TempDir::new().unwrap(), RegionOptions::default());
    *field(&mut options) = Some(write(&folder, "region", text));
    let region = inputs.read_region(&options)?;
    let samples = 0..inputs.data.points().len() as u32;
    region.validate(&inputs.data, samples).map_err(|invalid| inputs.explain(invalid))?;
    Ok(region)
}

fn read(field: Field, text: &str) -> Result<Region, Error> {
    read_into(&mut load_texts(MODEL, DATA).unwrap(), field, text)
}

#[test]
fn radii_are_a_row_or_a_column_with_or_without_names() {
    for text in [
        "1,0,0.5",
        "1 0 0.5\n",
        "1\n0\n0.5\n",
        "radius\n1\n0\n0.5\n",
        "1;0;0,5\r\n",
        "# how far each may move\nMass,age,size\n0.5,1,0\n",
        "feature,radius\nsize,0\nmass,0.5\nage,1\n",
        ",0\nage,1\nsize,0\nmass,0.5\n",
        "radius,feature\n0,size\n0.5,mass\n1,age\n",
        "Radii\nfeature,radius,note\nsize,0\nmass,0.5,in kg\nage,1,\n",
        ",feature,radius\n0,size,0\n1,mass,0.5\n2,age,1\n",
        "age;1\nsize;0\nmass;0,5\n",
    ] {
        assert_eq!(read(RADII, text).expect(text).scale.unwrap(), [1.0, 0.0, 0.5], "{text}");
    }
    assert_eq!(read(RADII, "1.125\n0\n2\n").unwrap().scale.unwrap(), [1.125, 0.0, 2.0]);
}

#[test]
fn a_domain_is_two_rows_or_two_columns() {
    let expected =
        Bounds { low: vec![0.0, 0.0, f64::NEG_INFINITY], high: vec![f64::INFINITY, 1.0, 9.0] };
    for text in [
        "0,inf\n0,1\n-inf,9\n",
        "0 0 -Inf\nInf 1 9\n",
        "name,max,min\nmass,9,-inf\nage,inf,0\nsize,1,0\n",
        "max,min,name,source\n9,-inf,mass,a\ninf,0,age,b\n1,0,size,c\n",
        ",size,age,mass\nmin,0,0,-inf\nmax,1,inf,9\n",
    ] {
        assert_eq!(read(DOMAIN, text).expect(text).domain.unwrap(), expected, "{text}");
    }
}

#[test]
fn a_square_domain_needs_headings() {
    let mut inputs = load_texts(SAVER, "cat,2,5\n").unwrap();
    assert_refused(read_into(&mut inputs, DOMAIN, "0,3\n4,9\n"), "region, line 1", "`low,high`");
    for text in ["low,high\n0,3\n4,9\n", "low,0,4\nhigh,3,9\n"] {
        assert_eq!(read_into(&mut inputs, DOMAIN, text).unwrap().domain.unwrap().low, [0.0, 4.0]);
    }
}

#[test]
fn boxes_alternate_lower_and_upper_ends() {
    let mut inputs = load_texts(MODEL, DATA).unwrap();
    let region = read_into(&mut inputs, BOXES, "0 1 0 0 -2 2\n3 3 -1 0 8 9.5\n").unwrap();
    let second = Bounds { low: vec![3.0, -1.0, 8.0], high: vec![3.0, 0.0, 9.5] };
    assert_eq!(region.outer(&inputs.data, 0, 0.0).low, [0.0, 0.0, -2.0]);
    assert_eq!(region.outer(&inputs.data, 1, 0.0), second);
    assert_eq!(inputs.sources[2].role.name(), "boxes");
}

#[test]
fn bad_regions_name_the_line_and_the_cause() {
    for (field, text, place, words) in [
        (RADII, "1\n-1\n1\n", "region, line 2", "at least 0"),
        (RADII, "1\n1\ninf\n", "region, line 3", "finite"),
        (RADII, "1\nnan\n1\n", "region, line 2", "`nan`"),
        (RADII, "1\n1\n", "region, line 2", "for 3 features, but found 2 × 1"),
        (RADII, "age,1\nsize,1\nweight,1\n", "region, line 3", "`mass`"),
        (RADII, "name,radius\nage,n/a\nsize,1\nmass,1\n", "region, line 2", "found `n/a`"),
        (RADII, "r,name\n1,age\nx,size\n1,mass\n", "region, line 3", "column 1: expected a number"),
        (DOMAIN, "0,5\n1,0\n0,9\n", "region, line 2", "feature 2 (`size`) has its lower end 1"),
        (DOMAIN, "0,5\n0\n0,9\n", "region, line 2", "expected 2 numbers"),
        (DOMAIN, "0,5\n0,1\n0,8\n", "data, line 4", "sample 1 has 9 in feature 3 (`mass`)"),
        (BOXES, "0 1 0 1 0 1\n", "region", "expected 2 boxes"),
        (BOXES, "0 1 0 1\n0 1 0 1\n", "region, line 1", "expected 6 numbers"),
        (BOXES, "0 1 0 1 0 1\n0 1 0 -1 0 1\n", "region, line 2", "feature 2"),
    ] {
        assert_refused(read(field, text), place, words);
    }
}

#[test]
fn a_sample_outside_the_clip_is_named_by_its_own_index() {
    let mut inputs = load_texts(SAVER, "cat 0:1\n# comment\ndog 0:0.5 1:7\n").unwrap();
    let clip = |clip| RegionOptions { clip: Some(clip), ..RegionOptions::default() };
    let region = inputs.read_region(&clip([0.0, 1.0])).unwrap();
    let checked = region.validate(&inputs.data, 0..2).map_err(|invalid| inputs.explain(invalid));
    assert_refused(checked, "data, line 3", "7 in feature 1, outside its domain [0, 1]");
    assert!(inputs.read_region(&clip([1.0, 0.0])).is_err());
    assert!(inputs.read_region(&clip([f64::NAN, 0.0])).is_err());
}

#[test]
fn a_frame_is_symmetric() {
    let frame: ImageFrame = "5,4,2,1".parse().unwrap();
    let picture: String = frame.scale(20).unwrap().iter().map(f64::to_string).collect();
    assert_eq!(picture, ["11111", "11011", "11011", "11111"].concat());
    assert!(frame.scale(21).is_err());
    assert_eq!("2,2,9,0".parse::<ImageFrame>().unwrap().scale(4).unwrap(), [1.0; 4]);
}

#[test]
fn no_corrupted_region_panics() {
    let mut inputs = load_texts(MODEL, DATA).unwrap();
    let texts = [
        "age,1\nsize,0\nmass,0.5\n",
        "low,high\n0,inf\n0,1\n0,9\n",
        "0 1 0 0 -2 2\n3 3 -1 0 8 9\n",
    ];
    for (field, text) in [RADII, DOMAIN, BOXES].into_iter().zip(texts) {
        let results =
            crate::mutations::mutants(text, 400).map(|text| read_into(&mut inputs, field, text));
        assert!((1..400).contains(&results.filter(Result::is_ok).count()));
    }
}
