//! Compressed files and pipes.

use std::io::{Read, Write};

use niffler::{Format, Level};
use svmcert_formats::{ReadOptions, load};
use tempfile::TempDir;

use crate::support::*;

/// None stands for xz.
const FORMATS: [Option<Format>; 4] =
    [Some(Format::Gzip), Some(Format::Bzip), Some(Format::Zstd), None];

fn compress(text: &str, format: Option<Format>) -> Vec<u8> {
    let mut bytes = Vec::new();
    match format {
        Some(format) => {
            let mut writer = niffler::get_writer(Box::new(&mut bytes), format, Level::One).unwrap();
            writer.write_all(text.as_bytes()).unwrap();
        }
        None => {
            liblzma::read::XzEncoder::new(text.as_bytes(), 0).read_to_end(&mut bytes).unwrap();
        }
    }
    bytes
}

#[test]
fn every_format_is_read_whole_and_hashed_as_stored() {
    let (model, data) = (fixture_text("multi-rbf.model"), fixture_text("multi.svm"));
    let plain = load_texts(&model, data.repeat(2)).unwrap();
    let folder = TempDir::new().unwrap();
    for format in FORMATS {
        // Parallel compressors and `cat` make files of several streams.
        let stored = compress(&data, format).repeat(2);
        let models = [write(&folder, "a.b.model.xz", compress(&model, format))];
        let inputs =
            load(&models, write(&folder, "data", &stored), &ReadOptions::default()).unwrap();
        assert_eq!((&inputs.data, &inputs.models[0].model), (&plain.data, &plain.models[0].model));
        assert_eq!(inputs.models[0].name, "a.b");
        assert_eq!(inputs.sources[1].blake3, blake3::hash(&stored).to_string());
        assert_refused(load_texts(&model, &stored[..stored.len() - 3]), "data", "cannot be read");
    }
}

#[test]
fn an_endless_line_is_refused() {
    let bomb = compress(&"7".repeat(1 << 20), Some(Format::Zstd)).repeat(300);
    assert_refused(load_texts(SAVER, bomb), "data", "a line exceeds the limit");
}

#[cfg(unix)]
#[test]
fn a_pipe_is_read() {
    use std::os::fd::AsRawFd;

    let (reader, mut writer) = std::io::pipe().unwrap();
    let feeder = std::thread::spawn(move || {
        let bytes = compress(&fixture_text("multi.csv"), Some(Format::Gzip));
        bytes.chunks(3).try_for_each(|chunk| writer.write_all(chunk))
    });
    let path = format!("/dev/fd/{}", reader.as_raw_fd());
    let inputs = load(&[fixture("multi-rbf.model")], path, &ReadOptions::default()).unwrap();
    feeder.join().unwrap().unwrap();
    assert_eq!(predictions(&inputs).join("\n") + "\n", fixture_text("multi-rbf.expected"));
}
