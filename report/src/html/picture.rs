//! Samples as PNG images in `data:` URLs.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::ImageShape;
use crate::Error;

/// A larger image is shown by every second pixel, or third, and so on.
const MAX_SIDE: usize = 64;
const FALL: [u8; 3] = [0x35, 0x72, 0xb0];
const RISE: [u8; 3] = [0xd9, 0x92, 0x4a];

impl ImageShape {
    /// The values from `black` to `white`.
    pub fn picture(self, values: &[f64], [black, white]: [f64; 2]) -> Result<String, Error> {
        let level = |value: f64| (255.0 * (value - black) / (white - black)).round() as u8;
        self.draw(values, |channels| channels.map(level))
    }

    /// Negative values in blue and positive ones in orange, on black, the largest at full strength.
    pub fn signed_picture(self, values: &[f64]) -> Result<String, Error> {
        let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
        self.draw(values, |channels| {
            let value =
                channels.into_iter().fold(0.0, |a: f64, b| if b.abs() > a.abs() { b } else { a });
            let colour = if value < 0.0 { FALL } else { RISE };
            colour.map(|full| (f64::from(full) * value.abs() / largest).round() as u8)
        })
    }

    fn draw(self, values: &[f64], colour: impl Fn([f64; 3]) -> [u8; 3]) -> Result<String, Error> {
        let step = self.width.max(self.height).div_ceil(MAX_SIDE);
        let (rows, columns) = ((0..self.height).step_by(step), (0..self.width).step_by(step));
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, columns.len() as u32, rows.len() as u32);
        encoder.set_color(png::ColorType::Rgb);
        let pixel = |(row, column)| {
            let features =
                [0, 1, 2].map(|channel| self.feature(row, column, channel % self.channels));
            colour(features.map(|feature| values.get(feature).copied().unwrap_or(0.0)))
        };
        let places = rows.flat_map(|row| columns.clone().map(move |column| (row, column)));
        let pixels: Vec<u8> = places.flat_map(pixel).collect();
        let written = encoder.write_header().and_then(|mut writer| {
            writer.write_image_data(&pixels)?;
            writer.finish()
        });
        written.map_err(Error::page)?;
        Ok(format!("data:image/png;base64,{}", BASE64_STANDARD.encode(file)))
    }
}
