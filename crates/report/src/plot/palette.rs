//! Colours that the colour-blind can tell apart, and marker shapes as a second cue.

use std::f64::consts::TAU;

use plotters::style::RGBColor;
use plotters::style::colors::colormaps::ViridisRGB;

const fn rgb(hex: u32) -> RGBColor {
    RGBColor((hex >> 16) as u8, (hex >> 8) as u8, hex as u8)
}

pub const PAPER: RGBColor = rgb(0xffffff);
pub const INK: RGBColor = rgb(0x1f2328);
pub const MUTED: RGBColor = rgb(0x59636e);
pub const FAINT: RGBColor = rgb(0xaab2bb);
pub const GRID: RGBColor = rgb(0xe6e9ed);
pub const TINT: RGBColor = rgb(0xeef1f4);
pub const ALARM: RGBColor = rgb(0xe0112b);
pub const CUT: RGBColor = rgb(0xcc3399);
pub const PORT: RGBColor = rgb(0xf5c04a);

/// Okabe and Ito's colours, less the yellow that fades on white, then Paul Tol's muted ones.
const COLOURS: [u32; 16] = [
    0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9, 0xd55e00, 0x222222, 0x999933, //
    0x882255, 0x44aa99, 0x332288, 0xccbb44, 0x117733, 0xaa4499, 0x999999, 0xcc6677,
];

/// The colour of the category at `index`.
pub fn colour(index: usize) -> RGBColor {
    rgb(COLOURS[index % COLOURS.len()])
}

/// From light at 0 to dark at 1.
pub fn heat(fraction: f64) -> RGBColor {
    ViridisRGB::get_color(0.92 * (1.0 - fraction.clamp(0.0, 1.0)))
}

/// The text colour that shows best on `background`.
pub fn ink_on(background: RGBColor) -> RGBColor {
    let RGBColor(red, green, blue) = background;
    if 0.3 * f64::from(red) + 0.59 * f64::from(green) + 0.11 * f64::from(blue) > 135.0 { INK } else { PAPER }
}

/// The corners of the marker of the category at `index`, about a unit circle in area; none for a circle.
pub fn marker_corners(index: usize) -> Vec<(f64, f64)> {
    // Corners take the radii in turn. Nine shapes against sixteen colours repeat only after 144 categories.
    let (corners, first_turn, radii): (usize, f64, &[f64]) = match index % 9 {
        0 => return Vec::new(),
        1 => (4, 0.125, &[1.25]),
        2 => (3, 0.0, &[1.4]),
        3 => (4, 0.0, &[1.3]),
        4 => (3, 0.5, &[1.4]),
        5 => (12, 0.125, &[0.5, 1.3, 1.3]),
        6 => (10, 0.0, &[1.5, 0.65]),
        7 => (12, 0.0, &[0.5, 1.3, 1.3]),
        _ => (3, 0.25, &[1.4]),
    };
    let corner = |(corner, radius): (usize, &f64)| {
        let (sin, cos) = (TAU * (first_turn + corner as f64 / corners as f64)).sin_cos();
        (radius * sin, -radius * cos)
    };
    radii.iter().cycle().take(corners).enumerate().map(corner).collect()
}
