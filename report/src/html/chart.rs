//! Line charts as inline SVG.

use plotters::prelude::*;

use super::Axis;
use crate::Error;

type Coordinates = Vec<(f64, f64)>;

/// A colour. `style.css` knows each by its value, and gives it the theme's own.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Colour(RGBColor);

impl Colour {
    pub const GOOD: Self = Self(RGBColor(0x1c, 0x6f, 0xc4));
    pub const OPEN: Self = Self(RGBColor(0xe9, 0xb4, 0x3a));
    pub const BAD: Self = Self(RGBColor(0xd2, 0x46, 0x2f));
    /// For lines that differ only in what they measure. In a key they are `series-1` and so on.
    pub const SERIES: [Self; 4] = [
        Self::GOOD,
        Self(RGBColor(0x12, 0x93, 0x7a)),
        Self(RGBColor(0x94, 0x56, 0xc9)),
        Self(RGBColor(0x6b, 0x74, 0x80)),
    ];
    const GRID: Self = Self(RGBColor(0xe1, 0xe4, 0xe8));
}

/// Something to draw.
#[derive(Debug)]
pub(crate) enum Mark {
    Line(Colour, Coordinates),
    /// The area between two lines.
    Band(Colour, Coordinates, Coordinates),
    Dots(Colour, Coordinates),
    Rings(Colour, Coordinates),
}

/// A chart. Later marks lie on top.
#[derive(Debug)]
pub(crate) struct Chart {
    pub size: (u32, u32),
    pub x: Axis,
    pub y: Axis,
    pub marks: Vec<Mark>,
}

impl Chart {
    /// For half of a desktop's width, or all of a phone's.
    pub const LARGE: (u32, u32) = (480, 310);
    /// For one of many.
    pub const SMALL: (u32, u32) = (240, 150);

    /// An `<svg>` element, whose text is escaped.
    pub fn svg(self) -> Result<String, Error> {
        let mut svg = String::new();
        self.draw(SVGBackend::with_string(&mut svg, self.size)).map_err(Error::page)?;
        Ok(svg)
    }

    fn draw(&self, backend: SVGBackend<'_>) -> Result<(), DrawingAreaErrorKind<std::io::Error>> {
        let area = backend.into_drawing_area();
        let room = |axis: &Axis, labels: u32| labels + if axis.title.is_empty() { 0 } else { 22 };
        let mut chart = ChartBuilder::on(&area)
            .margin_top(10)
            .margin_right(if self.size == Self::SMALL { 20 } else { 40 })
            .x_label_area_size(room(&self.x, 26))
            .y_label_area_size(room(&self.y, 52))
            .build_cartesian_2d(self.x.clone(), self.y.clone())?;
        let (x_label, y_label) = (|at: &f64| self.x.label(*at), |at: &f64| self.y.label(*at));
        let mut mesh = chart.configure_mesh();
        mesh.disable_x_mesh().bold_line_style(Colour::GRID.0).axis_style(TRANSPARENT);
        mesh.label_style(("sans-serif", 15.5)).set_all_tick_mark_size(4);
        mesh.x_label_formatter(&x_label).y_label_formatter(&y_label);
        if !self.x.title.is_empty() {
            mesh.x_desc(self.x.title);
        }
        if !self.y.title.is_empty() {
            mesh.y_desc(self.y.title);
        }
        mesh.draw()?;

        let plot = chart.plotting_area();
        let circles = |points: &Coordinates, radius: u32, style: ShapeStyle| {
            points.iter().try_for_each(|&point| plot.draw(&Circle::new(point, radius, style)))
        };
        for mark in &self.marks {
            match mark {
                Mark::Line(colour, points) => {
                    plot.draw(&PathElement::new(points.clone(), colour.0.stroke_width(2)))
                }
                Mark::Band(colour, lower, upper) => {
                    let outline: Coordinates =
                        lower.iter().chain(upper.iter().rev()).copied().collect();
                    plot.draw(&Polygon::new(outline, colour.0.mix(0.55)))
                }
                Mark::Dots(colour, points) => circles(points, 3, colour.0.filled()),
                Mark::Rings(colour, points) => circles(points, 5, colour.0.stroke_width(2)),
            }?;
        }
        area.present()
    }
}
