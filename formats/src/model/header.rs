//! The named fields that open a LIBSVM or LIBLINEAR model.

use std::collections::HashMap;
use std::mem::replace;

use svmcert_common::Invalid;
use svmcert_common::limits::MAX_CLASSES;

use crate::error::quote;
use crate::text::{Text, split_word, words};
use crate::{Cause, Error, number};

/// Each field's line number and text.
pub(crate) struct HeaderFields {
    fields: HashMap<&'static str, (u64, Vec<u8>)>,
    /// The number of the line that ends the header.
    end: u64,
}

impl HeaderFields {
    /// Takes lines that start with one of `names`, up to the line `end`.
    pub fn read(
        text: &mut Text<'_>,
        names: &[&'static str],
        end: &'static str,
    ) -> Result<Self, Error> {
        let (mut fields, mut follows_coef) = (HashMap::new(), false);
        while let Some((number, line)) = text.next_line()? {
            if line.trim_ascii() == end.as_bytes() {
                return Ok(Self { fields, end: number });
            }
            let (word, rest) = split_word(&line);
            // ThunderSVM lists a linear model's weights after `coef`, and predicts without them.
            let is_weights = replace(&mut follows_coef, word == b"coef") && number::is_number(word);
            if follows_coef || is_weights || word.starts_with(b"#") {
                continue;
            }
            let Some(&name) = names.iter().find(|name| name.as_bytes() == word) else {
                return Err(Cause::expected("a field of the header", word).at(number));
            };
            if fields.insert(name, (number, rest.to_vec())).is_some() {
                return Err(Cause::RepeatedField(quote(word)).at(number));
            }
        }
        Err(text.error_here(Cause::MissingField(end)))
    }

    /// The values of a field that must have `count` of `what`.
    pub fn list<T>(
        &self,
        name: &'static str,
        (what, count): (&'static str, usize),
        parse: impl Fn(&[u8]) -> Result<T, Cause>,
    ) -> Result<Vec<T>, Error> {
        let (number, text) = self.fields.get(name).ok_or(Cause::MissingField(name).at(self.end))?;
        Cause::count(what, count, words(text).count())
            .and_then(|()| words(text).map(parse).collect())
            .map_err(|cause| cause.at(*number))
    }

    pub fn one<T>(
        &self,
        name: &'static str,
        parse: impl Fn(&[u8]) -> Result<T, Cause>,
    ) -> Result<T, Error> {
        Ok(self.list(name, ("value", 1), parse)?.remove(0))
    }

    pub fn has(&self, name: &str) -> bool {
        self.fields.contains_key(name)
    }

    /// The line of a field that the header has.
    pub fn line(&self, name: &str) -> u64 {
        self.fields[name].0
    }

    /// The classes, as the predicting program prints them.
    pub fn classes(&self) -> Result<Vec<String>, Error> {
        let count = self.one("nr_class", |word| {
            match Cause::limit("classes", number::whole(word, "a number of classes")?, MAX_CLASSES)?
            {
                0 => Err(Invalid::Empty("classes").into()),
                classes => Ok(classes),
            }
        })?;
        self.list("label", ("labels", count), |word| {
            let parsed = str::from_utf8(word).ok().and_then(|word| word.parse::<i32>().ok());
            parsed
                .map(|label| label.to_string())
                .ok_or_else(|| Cause::expected("an integer label", word))
        })
    }
}
