//! Plots and bars as SVG files for documents: dark on white, with no script.

use std::io;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::plot::Line;
use super::series::{Thinning, extent, is_shown};
use super::style::Role;
use super::text::printable;
use super::{Bars, Plot};
use crate::diagnostic::rounded;

/// plotters rounds to whole units, so a pixel is this many of them.
pub(super) const PX: i32 = 4;
/// px, of the title and the key above a sheet's cells.
const HEADER: i32 = 58;
/// A line needs no more than two points to a pixel or so.
const POINTS_PER_PIXEL: f64 = 1.5;
/// A sheet with more would be of no use in a document.
const MOST_PLOTS: usize = 60;

pub(super) const INK: RGBColor = RGBColor(0x2b, 0x32, 0x3d);
pub(super) const MUTED: RGBColor = RGBColor(0x5c, 0x66, 0x75);
pub(super) const FAINT: RGBColor = RGBColor(0xe2, 0xe5, 0xea);
/// As in the light theme.
const SERIES: [RGBColor; 6] = [
    RGBColor(0x1f, 0x77, 0xe8),
    RGBColor(0xea, 0x7a, 0x17),
    RGBColor(0x15, 0x9a, 0x74),
    RGBColor(0xc4, 0x45, 0x8f),
    RGBColor(0x7d, 0x5b, 0xd6),
    RGBColor(0x9a, 0x84, 0x12),
];

pub(super) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub(super) type Drawn = Result<(), DrawingAreaErrorKind<io::Error>>;

pub(super) fn colour(role: Role) -> RGBColor {
    match role {
        Role::Measured => INK,
        Role::Untuned => SERIES[1],
        Role::Tuned => SERIES[0],
        Role::Command => RGBColor(0xa6, 0xae, 0xbb),
        Role::Series(index) => SERIES[index % SERIES.len()],
    }
}

/// `size` is in px.
fn font(size: i32, colour: &RGBColor) -> TextStyle<'static> {
    // plotters takes a font's size to be that of its line.
    let font = ("sans-serif", 1.24 * f64::from(size * PX)).into_font();
    font.color(colour)
}

/// Writes `text` from the left, centred on the height of `at`. `at` and `size` are in px.
pub(super) fn label(area: &Area, text: &str, at: (i32, i32), size: i32, ink: RGBColor) -> Drawn {
    let style = font(size, &ink).pos(Pos::new(HPos::Left, VPos::Center));
    let room = (area.dim_in_pixel().0 as i32 / PX - at.0) * 2 / size;
    area.draw_text(&cut(text, room as usize), &style, (at.0 * PX, at.1 * PX))
}

/// At most `most` characters, all of which XML can hold.
fn cut(text: &str, most: usize) -> String {
    let end = (text.chars().count() > most).then_some('…');
    let kept = text.chars().take(most.saturating_sub(end.iter().len()));
    kept.map(printable).chain(end).collect()
}

/// A title and a key, above `count` cells of `size` px in rows of `columns`.
pub(super) fn sheet<'a>(
    title: &str,
    key: impl IntoIterator<Item = (&'a String, Role)>,
    (count, columns): (usize, usize),
    size: (i32, i32),
    cell: impl Fn(usize, &Area) -> Drawn,
) -> String {
    let columns = columns.min(count).max(1);
    let rows = count.div_ceil(columns).max(1);
    let (width, height) = (size.0 * columns as i32, HEADER + size.1 * rows as i32);
    let units = ((width * PX) as u32, (height * PX) as u32);
    let mut text = String::new();
    let draw = |root: Area| -> Drawn {
        root.fill(&WHITE)?;
        label(&root, title, (14, 20), 16, INK)?;
        let (mut left, mut named) = (14, Vec::new());
        for (name, role) in key {
            if !named.contains(&name) && left < width - 60 {
                let corners = [(left * PX, 39 * PX), ((left + 10) * PX, 49 * PX)];
                root.draw(&Rectangle::new(corners, colour(role).filled()))?;
                label(&root, name, (left + 15, 44), 12, INK)?;
                left += 30 + 7 * name.chars().count().min(200) as i32;
                named.push(name);
            }
        }
        let cells = root.margin(HEADER * PX, 0, 0, 0);
        for (index, area) in cells.split_evenly((rows, columns))[..count]
            .iter()
            .enumerate()
        {
            cell(index, area)?;
        }
        root.present()
    };
    draw(SVGBackend::with_string(&mut text, units).into_drawing_area())
        .expect("a string takes any drawing");
    let size = |width: u32, height: u32| format!("width=\"{width}\" height=\"{height}\"");
    let shown = size(width as u32, height as u32) + " stroke-linejoin=\"round\"";
    text.replacen(&size(units.0, units.1), &shown, 1)
}

/// One plot, or a grid of them.
pub fn svg(title: &str, plots: &[Plot]) -> String {
    let title = match plots.len() {
        ..=MOST_PLOTS => title.to_owned(),
        all => format!("{title} (the first {MOST_PLOTS} of {all})"),
    };
    let plots = &plots[..plots.len().min(MOST_PLOTS)];
    let (columns, width, height) = match plots.len() {
        ..=1 => (1, 800, 320),
        2 | 4 => (2, 500, 220),
        _ => (3, 400, 190),
    };
    let lines = plots.iter().flat_map(|plot| &plot.lines);
    let errors = if lines.clone().any(|line| line.is_error) {
        2 * height / 5
    } else {
        0
    };
    let key = lines.map(|line| (&line.name, line.role));
    let size = (width, height + errors);
    sheet(&title, key, (plots.len(), columns), size, |index, area| {
        let plot = &plots[index];
        label(area, &plot.title, (64, 12), 13, INK)?;
        let (errors_of, lines): (Vec<&Line>, _) = plot.lines.iter().partition(|l| l.is_error);
        let area = area.margin(22 * PX, 4 * PX, 4 * PX, 16 * PX);
        if errors_of.is_empty() {
            return panel(&area, plot, &lines, &plot.y_label, true);
        }
        let (upper, lower) = area.split_vertically((height - 62) * PX);
        panel(&upper, plot, &lines, &plot.y_label, false)?;
        let lower = lower.margin(8 * PX, 0, 0, 0);
        panel(&lower, plot, &errors_of, "error", true)
    })
}

/// An axis's range: never empty, and never so narrow beside its values that ticks run together.
fn range(extent: Option<[f64; 2]>, margin: f64) -> std::ops::Range<f64> {
    let [low, high] = extent.unwrap_or_default();
    let least = (1e-6 * low.abs().max(high.abs())).max(1e-12);
    let margin = match high - low {
        0.0 => 0.1 * low.abs().max(1.0),
        span if span < least => least,
        span => margin * span,
    };
    low - margin..high + margin
}

fn panel(area: &Area, plot: &Plot, lines: &[&Line], y_label: &str, is_last: bool) -> Drawn {
    let (width, height) = area.dim_in_pixel();
    let values = lines.iter().flat_map(|line| line.series.iter().flatten());
    let mut chart = ChartBuilder::on(area)
        .y_label_area_size(60 * PX)
        .x_label_area_size(if is_last { 34 * PX } else { 0 })
        .build_cartesian_2d(range(extent(&plot.x), 0.0), range(extent(values), 0.05))?;
    // Ticks are sums of steps, which leave a little of what should be zero.
    let tick = |span: std::ops::Range<f64>| {
        let noise = 1e-9 * (span.end - span.start);
        move |at: &f64| rounded(if at.abs() < noise { 0.0 } else { *at }, 8)
    };
    let (x_tick, y_tick) = (tick(chart.x_range()), tick(chart.y_range()));
    chart
        .configure_mesh()
        .x_labels(8)
        .y_labels((height as usize / (26 * PX as usize)).max(3))
        .x_label_formatter(&x_tick)
        .y_label_formatter(&y_tick)
        .x_desc(cut(&plot.x_label, 40))
        .y_desc(cut(y_label, 30))
        .label_style(font(10, &MUTED))
        .max_light_lines(0)
        .bold_line_style(FAINT.stroke_width(PX as u32))
        .axis_style(FAINT.stroke_width(PX as u32))
        .set_all_tick_mark_size(2 * PX)
        .draw()?;

    let most = POINTS_PER_PIXEL * f64::from(width) / f64::from(PX);
    let thinning = Thinning::new(plot.x.len(), most as usize);
    let x = thinning.times(&plot.x);
    let points = |series: &Vec<f64>| x.iter().copied().zip(thinning.values(series));
    let is_gap = |&(x, y): &(f64, f64)| !(is_shown(x) && is_shown(y));
    for line in lines {
        let ink = colour(line.role);
        let mut outline: Vec<(f64, f64)> = points(&line.series[0]).collect();
        if let Some(high) = line.series.get(1) {
            outline.extend(points(high).rev());
            outline.retain(|point| !is_gap(point));
            chart.draw_series([Polygon::new(outline, ink.mix(0.25))])?;
            continue;
        }
        let style = ink.stroke_width(match line.role {
            Role::Measured => 7,
            _ => 4,
        });
        let stretches = outline.split(is_gap).filter(|points| !points.is_empty());
        chart.draw_series(stretches.map(|points| PathElement::new(points, style)))?;
    }
    Ok(())
}

/// Charts side by side.
pub fn bars_svg(title: &str, charts: &[Bars]) -> String {
    const WIDTH: i32 = 420;
    const NAMES: i32 = 150;
    const BAR: i32 = 12;
    let pitch = |bars: &Bars| BAR * bars.series.len() as i32 + 8;
    let heights = charts.iter().map(|b| pitch(b) * b.groups.len() as i32);
    let size = (WIDTH, 36 + heights.max().unwrap_or(0));
    let series = charts.iter().flat_map(|bars| &bars.series);
    let key = series.map(|(name, role)| (name, *role));
    sheet(title, key, (charts.len(), 3), size, |index, area| {
        let (bars, longest) = (&charts[index], charts[index].longest());
        label(area, &bars.title, (14, 12), 13, INK)?;
        for (row, (name, values)) in (0..).zip(&bars.groups) {
            let top = 28 + row * pitch(bars);
            let middle = top + pitch(bars) / 2 - 4;
            label(area, &cut(name, 22), (14, middle), 11, INK)?;
            for (at, (&value, (_, role))) in (0..).zip(values.iter().zip(&bars.series)) {
                let ((share, text), top) = (Bars::bar(value, longest), top + at * BAR);
                let end = (NAMES + 1) * PX + (share * f64::from((WIDTH - NAMES - 70) * PX)) as i32;
                let corners = [(NAMES * PX, top * PX), (end, (top + BAR - 1) * PX)];
                area.draw(&Rectangle::new(corners, colour(*role).filled()))?;
                label(area, &text, (end / PX + 5, top + BAR / 2), 10, MUTED)?;
            }
        }
        Ok(())
    })
}
