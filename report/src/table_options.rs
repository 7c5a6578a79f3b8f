//! What a run records of a table's columns.

use serde::{Deserialize, Serialize};

/// The options that name a table's columns, as the command line takes them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableOptions {
    /// `--vary`, with each column under its own name.
    pub vary: Option<String>,
    /// The columns in `vary` that the model does not use.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unused: Vec<String>,
    /// `--integers`, with the columns that stay whole because of their type.
    pub integers: Vec<String>,
    /// `--id-column`
    pub id_column: Option<String>,
    /// `--group-by`
    pub group_by: Option<String>,
    /// `--skip-incomplete`
    pub skip_incomplete: bool,
    /// `--sheet`
    pub sheet: Option<String>,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Stores a plain number's field as just its name, as a cluster's older jobs have it.
pub(crate) mod fields {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use svmcert_common::Field;

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Name(String),
        Whole(Field),
    }

    pub fn serialize<S: Serializer>(fields: &[Field], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(fields.iter().map(|field| match *field == Field::number(&field.name) {
            true => Stored::Name(field.name.clone()),
            false => Stored::Whole(field.clone()),
        }))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Field>, D::Error> {
        let load = |stored| match stored {
            Stored::Name(name) => Field::number(name),
            Stored::Whole(field) => field,
        };
        Ok(Vec::deserialize(from)?.into_iter().map(load).collect())
    }
}
