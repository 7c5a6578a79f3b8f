//! Regions in a table's own columns: `--vary` and `--integers`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::field::position_of;
use crate::{Bounds, Choice, Field, FieldRules, Invalid, Norm, Region};

/// How far one column may move.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    /// By this share of its value, times ε.
    Share(f64),
    /// By this much, times ε.
    Amount(f64),
    /// To any category that the model knows.
    Any,
    /// To any of these categories or numbers.
    Among(Vec<String>),
}

/// The columns that move, by name. Every other is frozen.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Vary(pub Vec<(String, Change)>);

impl FromStr for Change {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let share = |percent: &str| format!("{}e-2", percent.trim()).parse().ok();
        let change = if let Some(share) = text.strip_suffix('%').and_then(share) {
            Self::Share(share)
        } else if let Ok(amount) = text.parse() {
            Self::Amount(amount)
        } else if text.eq_ignore_ascii_case("any") {
            Self::Any
        } else {
            let names = text.split('|').map(str::trim).filter(|name| !name.is_empty());
            Self::Among(names.map(str::to_owned).collect())
        };
        let is_empty = change == Self::Among(Vec::new());
        if is_empty { Err("expected 5%, 2, any or clerk|sales") } else { Ok(change) }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Share(share) => {
                // Moving the decimal point is exact, where multiplying by 100 is not.
                write!(f, "{}%", format!("{share}e2").parse().unwrap_or(*share))
            }
            Self::Amount(amount) => write!(f, "{amount}"),
            Self::Any => write!(f, "any"),
            Self::Among(names) => {
                let text = names.join("|");
                let is_clear = text.parse().as_ref() == Ok(self);
                write!(f, "{text}{}", if is_clear { "" } else { "|" })
            }
        }
    }
}

impl FromStr for Vary {
    type Err = &'static str;

    /// A comma that no `=` follows belongs to a category's name.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut entries = Vec::<(&str, String)>::new();
        for part in text.split(',').filter(|part| !part.trim().is_empty()) {
            match (part.split_once('='), entries.last_mut()) {
                (Some((name, change)), _) => entries.push((name.trim(), change.to_owned())),
                (None, Some((_, change))) => *change += &format!(",{part}"),
                (None, None) => return Err("expected a list such as income=5%,age=2,sex=any"),
            }
        }
        let read = |(name, change): (&str, String)| Ok((name.to_owned(), change.parse()?));
        entries.into_iter().map(read).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Vary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries: Vec<_> = self.0.iter().map(|(name, how)| format!("{name}={how}")).collect();
        write!(f, "{}", entries.join(","))
    }
}

/// The most names that a message lists.
const LISTED: usize = 12;

fn list<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    let more = if names.len() > LISTED { ", …" } else { "" };
    names.take(LISTED).map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ") + more
}

fn problem(field: &str, problem: impl Into<String>) -> Invalid {
    Invalid::Field { name: field.to_owned(), problem: problem.into() }
}

impl Change {
    /// The values among which a column moves, or None if it moves by a distance.
    fn values(&self, field: &Field) -> Result<Option<Vec<f64>>, Invalid> {
        let refuse = |cause: &str| Err(problem(&field.name, cause));
        let value = |text: &String| match field.category(text) {
            Some(category) => Ok(category as f64),
            None if field.is_categorical() => {
                let known = list(field.categories.iter().map(String::as_str));
                Err(problem(&field.name, format!("has no category {text:?}. It has {known}")))
            }
            None => text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(|| {
                problem(&field.name, format!("holds numbers, and {text:?} is not one"))
            }),
        };
        match (self, field.is_categorical()) {
            (Self::Share(size) | Self::Amount(size), _) if !(*size >= 0.0 && size.is_finite()) => {
                refuse("can move only by a finite amount that is at least 0")
            }
            (Self::Share(0.0) | Self::Amount(0.0), _) => Ok(None),
            (Self::Share(_) | Self::Amount(_), false) => Ok(None),
            (Self::Share(_) | Self::Amount(_), true) => {
                refuse("holds categories. Vary it by `any`, or by a list such as a|b")
            }
            (Self::Any, true) => Ok(Some((0..field.known).map(|code| code as f64).collect())),
            (Self::Any, false) => refuse(
                "holds numbers. Vary it by an amount, by a share such as 5%, or by a list such as 0|1",
            ),
            (Self::Among(names), _) if names.is_empty() => refuse("has an empty list of values"),
            (Self::Among(names), _) => names.iter().map(value).collect::<Result<_, _>>().map(Some),
        }
    }
}

impl Region {
    /// The region for a table with these columns. Categories move only where `vary` says so, and
    /// with `vary`, so does every other column.
    pub fn for_fields(
        mut self,
        fields: &[Field],
        vary: Option<&Vary>,
        integers: &[String],
    ) -> Result<Self, Invalid> {
        let names = fields.iter().map(|field| field.name.as_str());
        let feature_of = |name: &str| {
            position_of(names.clone(), name.trim()).ok_or_else(|| {
                problem(name, format!("is not one of the model's: {}", list(names.clone())))
            })
        };
        if vary.is_some() && (self.scale.is_some() || self.boxes.is_some()) {
            return Err(Invalid::Unsupported("`vary` together with feature radii or boxes"));
        }
        let moving = f64::from(vary.is_none());
        let mut scale = self.scale.take().unwrap_or_else(|| vec![moving; fields.len()]);
        Invalid::check_count("feature radii", fields.len(), scale.len())?;
        self.domain.iter().try_for_each(|domain| domain.validate(fields.len()))?;
        for feature in (0..fields.len()).filter(|&feature| fields[feature].is_categorical()) {
            if self.boxes.is_some() {
                return Err(Invalid::Unsupported("a box for each sample of a table of categories"));
            }
            if self.norm == Norm::Cosine {
                return Err(Invalid::Unsupported("a cosine distance between rows with categories"));
            }
            scale[feature] = 0.0;
            if let Some(domain) = &mut self.domain {
                (domain.low[feature], domain.high[feature]) = (f64::NEG_INFINITY, f64::INFINITY);
            }
        }

        let (mut rules, mut is_named) = (FieldRules::default(), vec![false; fields.len()]);
        for (name, change) in vary.iter().flat_map(|vary| &vary.0) {
            let feature = feature_of(name)?;
            if std::mem::replace(&mut is_named[feature], true) {
                return Err(problem(name, "is listed twice"));
            }
            if let Some(mut values) = change.values(&fields[feature])? {
                values.sort_by(f64::total_cmp);
                values.dedup();
                if let Some(Bounds { low, high }) = &self.domain
                    && let Some(x) =
                        values.iter().find(|x| !(low[feature]..=high[feature]).contains(x))
                {
                    return Err(problem(name, format!("lists {x}, which is outside its domain")));
                }
                rules.choices.push(Choice { feature: feature as u32, values });
            } else if let Change::Share(size) | Change::Amount(size) = *change {
                scale[feature] = size;
                rules.shares.extend(matches!(change, Change::Share(_)).then_some(feature as u32));
            }
        }
        let whole = (0..fields.len()).filter(|&feature| fields[feature].is_whole).map(Ok);
        for feature in integers.iter().map(|name| feature_of(name)).chain(whole) {
            let feature = feature?;
            rules.integers.extend((scale[feature] > 0.0).then_some(feature as u32));
        }
        rules.shares.sort();
        rules.integers.sort();
        rules.integers.dedup();
        rules.choices.sort_by_key(|choice| choice.feature);
        if vary.is_some() && rules.choices.is_empty() && scale.iter().all(|&scale| scale == 0.0) {
            return Err(Invalid::Empty("columns that vary"));
        }
        self.scale = Some(scale).filter(|scale| scale.iter().any(|&scale| scale != 1.0));
        self.fields = (vary.is_some() || !rules.integers.is_empty()).then_some(rules);
        Ok(self)
    }
}

#[test]
fn vary_is_shown_as_it_was_typed() {
    let text = "income=7%,age=2.5,sex=any,job=clerk|sales, retail,size=3|,pay=<=50K|>50K";
    let vary: Vary = text.parse().unwrap();
    assert_eq!(vary.0[0].1, Change::Share(0.07));
    assert_eq!(vary.0[3].1, Change::Among(vec!["clerk".into(), "sales, retail".into()]));
    assert_eq!(vary.to_string(), text);
    assert!(["age", "age=", "age=|"].iter().all(|text| text.parse::<Vary>().is_err()));
}

#[test]
fn a_region_that_would_mislead_is_refused() {
    let sex = Field { categories: vec!["f".into(), "m".into()], known: 2, ..Field::number("sex") };
    let (fields, vary) = ([Field::number("age"), sex], "age=1|50,sex=any".parse().ok());
    let domain = |high| Some(Bounds { low: vec![0.0; 2], high: vec![high, 0.0] });
    let build = |region: Region| region.for_fields(&fields, vary.as_ref(), &[]);
    assert!(build(Region { domain: domain(50.0), ..Region::default() }).is_ok());
    assert!(build(Region { domain: domain(49.0), ..Region::default() }).is_err());
    assert!(build(Region { norm: Norm::Cosine, ..Region::default() }).is_err());
}
