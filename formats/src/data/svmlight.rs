//! LIBSVM and svmlight data: `label [qid:N] index:value ... [# comment]`.

use memchr::memchr;

use crate::rows::Layout;
use crate::samples::{RawData, Samples};
use crate::text::{Lines, Text, split_word, words};
use crate::{Cause, Error, IndexBase, number};

/// Whether a file that starts with these lines has this format.
pub(crate) fn recognise(lines: &[(u64, &[u8])]) -> bool {
    let is_entry = |word: &[u8]| {
        let digits = word.iter().take_while(|byte| byte.is_ascii_digit()).count();
        word.starts_with(b"qid:") || (digits > 0 && word.get(digits) == Some(&b':'))
    };
    // A sample whose features are all zero is a bare label.
    let fits =
        |line: &[u8]| words(line).take(2).any(is_entry) || number::any(line.trim_ascii()).is_some();
    let samples = lines.iter().map(|line| uncommented(line.1)).filter(|line| !line.is_empty());
    let (fitting, others): (Vec<_>, Vec<_>) = samples.partition(|line| fits(line));
    fitting.len() > others.len() && fitting.iter().any(|line| line.contains(&b':'))
}

pub(crate) fn read(text: &mut Text<'_>) -> Result<RawData, Error> {
    // scikit-learn writes one of these lines when it is given a comment.
    let declared = text.peek(2)?.iter().find_map(|(_, line)| match line.trim_ascii() {
        b"# Column indices are zero-based" => Some(IndexBase::Zero),
        b"# Column indices are one-based" => Some(IndexBase::One),
        _ => None,
    });
    let parse = |lines: Lines<'_>| {
        let mut samples = Samples::default();
        for (number, line) in lines {
            parse_line(&mut samples, uncommented(line), number)
                .map_err(|cause| cause.at(number))?;
        }
        Ok(samples)
    };
    let mut samples = Samples::default();
    text.parse(parse, |later| samples.append(later))?;
    Ok(RawData::new(samples, Layout::Indexed(declared)))
}

fn uncommented(line: &[u8]) -> &[u8] {
    line[..memchr(b'#', line).unwrap_or(line.len())].trim_ascii()
}

fn parse_line(samples: &mut Samples, line: &[u8], number: u64) -> Result<(), Cause> {
    if line.is_empty() {
        return Ok(());
    }
    let (label, mut entries) = split_word(line);
    if label.contains(&b':') || label.contains(&b',') {
        return Err(Cause::expected("one label", label));
    }
    if entries.trim_ascii_start().starts_with(b"qid:") {
        entries = split_word(entries).1;
    }
    samples.rows.parse_indexed(entries, number)?;
    samples.label_row(label, number);
    Ok(())
}
