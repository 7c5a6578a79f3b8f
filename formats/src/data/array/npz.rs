//! NumPy's zip archives, which hold the samples and perhaps their labels.

use super::element::Decoder;
use super::npy;
use super::values::{Array, ArrayHeader, MAX_HEADER_BYTES};
use crate::error::quote;
use crate::limits::{MAX_ARRAYS, MAX_DECOMPRESSED_BYTES};
use crate::requirements::{ModelRequirements, is_label_heading};
use crate::samples::RawData;
use crate::text::Text;
use crate::zip::{Archive, Member};
use crate::{Cause, Error, ReadOptions};

struct NpzFile<'a> {
    zip: &'a Archive<'a>,
    /// Without `.npy`.
    names: Vec<String>,
    /// One for each name.
    members: Vec<&'a Member>,
}

pub fn read(
    zip: &Archive<'_>,
    options: &ReadOptions,
    required: &ModelRequirements<'_>,
) -> Result<RawData, Error> {
    let arrays =
        zip.members.iter().filter_map(|m| Some((m.name.strip_suffix(".npy")?.to_owned(), m)));
    let (names, members) = arrays.unzip();
    let archive = NpzFile { zip, names, members };
    Cause::limit("arrays", archive.names.len(), MAX_ARRAYS)?;
    let has = |wanted: &str| archive.names.iter().any(|name| name == wanted);
    if has("format") && has("shape") && has("data") {
        return Err(Cause::Unsupported(
            "a SciPy sparse matrix, unless dump_svmlight_file saves it,",
        )
        .into());
    }
    let names =
        if options.arrays.is_empty() { archive.choose(options)? } else { options.arrays.clone() };
    if names.len() > 2 {
        return Err(archive.ambiguity().into());
    }
    let mut data = Array::new(&mut archive.file(&names[0])?, npy::header)?.samples(options)?;
    if let Some(name) = names.get(1) {
        Array::new(&mut archive.file(name)?, npy::header)?.label(&mut data.samples, required)?;
    }
    Ok(data)
}

impl NpzFile<'_> {
    /// An array's file.
    fn file(&self, name: &str) -> Result<Text<'_>, Cause> {
        let position = self.names.iter().position(|known| known == name);
        let member = self.members[position.ok_or_else(|| self.ambiguity())?];
        Ok(Text::new(self.zip.read(member)?, MAX_DECOMPRESSED_BYTES))
    }

    /// The only matrix, and the only list that is as long and is named like labels.
    fn choose(&self, options: &ReadOptions) -> Result<Vec<String>, Error> {
        let (mut matrices, mut lists) = (Vec::<(String, ArrayHeader)>::new(), Vec::new());
        let is_labels = |name: &str| {
            name == "arr_1"
                || name
                    .split('_')
                    .any(|word| word.eq_ignore_ascii_case("y") || is_label_heading(word))
        };
        for name in self.names.clone() {
            let header = npy::header(self.file(&name)?.peek_bytes(MAX_HEADER_BYTES)?);
            match header.and_then(|header| Decoder::new(&header.element).and(Ok(header))) {
                // One-hot labels are a matrix too.
                Ok(header)
                    if header.shape.len() > 1
                        && (!is_labels(&name) || (header.width() > 1 && matrices.is_empty())) =>
                {
                    matrices.push((name, header));
                }
                Ok(header) => lists.push((name, header.rows())),
                Err(cause) if is_labels(&name) || self.names.len() <= 2 => return Err(cause.into()),
                Err(_) => {}
            }
        }
        let [(samples, header)] = &matrices[..] else { return Err(self.ambiguity().into()) };
        let has_other_labels = options.labels.is_some() || options.label_column.is_some();
        lists.retain(|(name, rows)| !has_other_labels && (*rows == header.rows() || name == "y"));
        let labels: Vec<_> =
            lists.iter().map(|list| &list.0).filter(|name| is_labels(name)).collect();
        match labels[..] {
            [] if lists.is_empty() => Ok(vec![samples.clone()]),
            [labels] => Ok(vec![samples.clone(), labels.clone()]),
            _ => Err(self.ambiguity().into()),
        }
    }

    fn ambiguity(&self) -> Cause {
        let names: Vec<_> = self.names.iter().take(12).map(|name| quote(name.as_bytes())).collect();
        Cause::Arrays(names.join(", "))
    }
}
