//! Wording about what users typed: near misses, look-alike characters, and text that is safe to print.

use std::borrow::Cow;

/// A hint that names the candidate nearest to `name`, if one is near enough to be a typo.
pub fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    // Each comparison is quadratic in the length.
    const LONGEST: usize = 100;
    const CHARS_PER_TYPO: usize = 3;
    let (allowed, name) = (name.chars().count().div_ceil(CHARS_PER_TYPO), name.to_lowercase());
    if name.len() >= LONGEST {
        return None;
    }
    let close = candidates.into_iter().filter(|other| other.len().abs_diff(name.len()) <= 2 * allowed);
    let (distance, nearest) =
        close.map(|other| (strsim::osa_distance(&name, &other.to_lowercase()), other)).min()?;
    (distance <= allowed).then(|| format!("did you mean `{nearest}`?"))
}

/// Names a character that does not belong, with what to type instead if it is a known look-alike.
pub fn describe_char(c: char) -> (String, Option<String>) {
    let (name, instead) = match c {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => ("no-break space", "a plain space"),
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' | '\u{ad}' => ("invisible character", "nothing"),
        '\u{2212}' => ("typographic minus", "`-`"),
        '\u{2010}'..='\u{2015}' => ("typographic dash", "`-`"),
        '\u{2018}'..='\u{201f}' | '«' | '»' => ("typographic quote", "`\"`"),
        '×' | '·' | '∗' => ("multiplication sign", "`*`"),
        '÷' => ("division sign", "`/`"),
        '≤' => ("sign `≤`", "`<=`"),
        '≥' => ("sign `≥`", "`>=`"),
        '≠' => ("sign `≠`", "`!=`"),
        '\u{ff01}'..='\u{ff5e}' => ("full-width character", "its ASCII form"),
        _ if c.is_ascii_graphic() => return (format!("character `{c}`"), None),
        _ => return (format!("character `{}` (U+{:04X})", c.escape_debug(), c as u32), None),
    };
    (format!("{name} (U+{:04X})", c as u32), Some(format!("replace it with {instead}")))
}

/// Whether the character would steer a terminal, or reorder its display.
pub(super) fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with the characters escaped that would steer a terminal or reorder its display.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(steers) {
        return text.into();
    }
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}
