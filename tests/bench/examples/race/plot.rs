//! Run time against compile time as SVG: each engine's geometric means over Cranelift's, on logarithmic axes.

use crate::engines::Engine;
use crate::report::{Measure, Results, geometric_mean};

const WIDTH: f64 = 720.0;
const HEIGHT: f64 = 460.0;
const LEFT: f64 = 70.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 44.0;
const BOTTOM: f64 = HEIGHT - 56.0;
const RADIUS: f64 = 5.5;
/// The distances at which a label is tried. At all but the first, a line leads to it.
const GAPS: [f64; 3] = [10.0, 22.0, 40.0];
const OWN: &str = "#0b62c4";
const PEER: &str = "#5a5a5a";

/// The logarithms at the two ends of an axis, and their places in the picture.
struct Axis([f64; 2], [f64; 2]);

impl Axis {
    /// Leaves room around the values for their labels.
    fn new(values: impl Iterator<Item = f64>, places: [f64; 2]) -> Axis {
        let (low, high) =
            values.map(f64::log10).fold((0f64, 0f64), |(low, high), it| (low.min(it), high.max(it)));
        let margin = ((high - low) * 0.12).max(0.1);
        Axis([low - margin, high + margin], places)
    }

    fn place(&self, value: f64) -> f64 {
        let Axis([low, high], [start, end]) = *self;
        start + (value.log10() - low) / (high - low) * (end - start)
    }

    fn ticks(&self) -> impl Iterator<Item = f64> {
        let round =
            (-4..4).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power + 4) / 1e4));
        round.filter(|it| (self.0[0]..=self.0[1]).contains(&it.log10()))
    }
}

fn text(x: f64, y: f64, anchor: &str, more: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" {more}>{words}</text>"#)
}

fn line([x1, y1]: [f64; 2], [x2, y2]: [f64; 2], more: &str) -> String {
    format!(r#"<line x1="{x1:.1}" y1="{y1:.1}" x2="{x2:.1}" y2="{y2:.1}" {more}/>"#)
}

pub fn draw(results: &Results) -> String {
    let mean = |measure, engine| geometric_mean(&results.ratios(measure, engine, Engine::Cranelift));
    // gcc starts from C, so its compile time is left out.
    let engines = results.engines.iter().filter(|&&engine| engine != Engine::Gcc);
    let points: Vec<_> =
        engines.filter_map(|&it| Some((it, mean(Measure::Compile, it)?, mean(Measure::Run, it)?))).collect();
    let gcc = mean(Measure::Run, Engine::Gcc);
    let across = Axis::new(points.iter().map(|point| point.1), [LEFT, RIGHT]);
    let up = Axis::new(points.iter().map(|point| point.2).chain(gcc), [BOTTOM, TOP]);

    let (centre, middle, grid) = ((LEFT + RIGHT) / 2.0, (TOP + BOTTOM) / 2.0, r##"stroke="#e4e4e4""##);
    let title = format!("Down and left is faster (geometric means; programs: {})", results.workloads.len());
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13">"#
        ),
        r#"<title>Run time against compile time</title><rect width="100%" height="100%" fill="white"/>"#
            .to_owned(),
        text(centre, 26.0, "middle", r#"font-size="15""#, &title),
        text(centre, HEIGHT - 14.0, "middle", "", "Compile time, over Cranelift's"),
        text(-middle, 24.0, "middle", r#"transform="rotate(-90)""#, "Run time, over Cranelift's"),
    ];
    for (tick, x) in across.ticks().map(|tick| (tick, across.place(tick))) {
        parts.extend([
            line([x, TOP], [x, BOTTOM], grid),
            text(x, BOTTOM + 18.0, "middle", "", &tick.to_string()),
        ]);
    }
    for (tick, y) in up.ticks().map(|tick| (tick, up.place(tick))) {
        parts.extend([
            line([LEFT, y], [RIGHT, y], grid),
            text(LEFT - 8.0, y + 4.0, "end", "", &tick.to_string()),
        ]);
    }
    let points = points.iter().map(|&(engine, compile, run)| (engine, across.place(compile), up.place(run)));
    let mut taken: Vec<_> = points.clone().map(|(_, x, y)| [x, y, RADIUS, RADIUS]).collect();
    if let Some(y) = gcc.map(|run| up.place(run)) {
        parts.push(line([LEFT, y], [RIGHT, y], &format!(r#"stroke="{PEER}" stroke-dasharray="5 4""#)));
        taken.push([centre, y, WIDTH, 0.0]);
        let [x, y, ..] = place_label(Engine::Gcc.name(), LEFT + 40.0, y, &mut taken);
        parts.push(text(x, y + 4.5, "middle", &format!(r#"fill="{PEER}""#), Engine::Gcc.name()));
    }
    for (engine, x, y) in points {
        let colour = if engine.name().starts_with(Engine::Native.name()) { OWN } else { PEER };
        let [label_x, label_y, half_width, half_height] = place_label(engine.name(), x, y, &mut taken);
        let nearest = [
            x.clamp(label_x - half_width, label_x + half_width),
            y.clamp(label_y - half_height, label_y + half_height),
        ];
        let is_far = (nearest[0] - x).hypot(nearest[1] - y) > GAPS[1] - 1.0;
        parts.extend(is_far.then(|| line([x, y], nearest, &format!(r#"stroke="{colour}""#))));
        parts.extend([
            format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="{RADIUS}" fill="{colour}"/>"#),
            text(label_x, label_y + 4.5, "middle", &format!(r#"fill="{colour}""#), engine.name()),
        ]);
    }
    parts.join("\n") + "\n</svg>\n"
}

/// The centre of a rectangle, and half of its width and height.
type Area = [f64; 4];

/// Takes the nearest free area around a point.
fn place_label(words: &str, x: f64, y: f64, taken: &mut Vec<Area>) -> Area {
    let (half_width, half_height) = (words.len() as f64 * 3.7, 8.0);
    let directions = [(1, 0), (-1, 0), (0, -1), (0, 1), (1, -1), (-1, -1), (1, 1), (-1, 1)];
    let around = |gap: f64| {
        let centres = directions.map(|(dx, dy)| {
            (x + f64::from(dx) * (half_width + gap), y + f64::from(dy) * (half_height + gap))
        });
        centres.map(|(x, y)| [x, y, half_width, half_height])
    };
    let is_free = |area: &Area| {
        let is_apart = |other: &Area| {
            (0..2).any(|axis| (area[axis] - other[axis]).abs() > area[axis + 2] + other[axis + 2])
        };
        (LEFT + half_width..RIGHT - half_width).contains(&area[0])
            && (TOP..BOTTOM - half_height).contains(&area[1])
            && taken.iter().all(is_apart)
    };
    let area = GAPS.into_iter().flat_map(around).find(is_free).unwrap_or(around(GAPS[0])[0]);
    taken.push(area);
    area
}
