//! Mutations of whole words and lines. With libFuzzer's bytes alone, few inputs would get past the parser.

use std::ops::Range;

use fastrand::Rng;

/// `text` with one change, which may take a word from the dictionary.
pub fn mutate(text: &str, dictionary: &[String], random: &mut Rng) -> Option<String> {
    let (words, lines) = (words(text), lines(text));
    let (word, line) = (random.choice(&words)?.clone(), random.choice(&lines)?.clone());
    let own = words.iter().map(|word| &text[word.clone()]);
    let known = dictionary.iter().map(String::as_str);
    let is_like = |other: &&str| kind(other) == kind(&text[word.clone()]);
    let (place, new) = match random.u8(..8) {
        0 | 1 => (word.clone(), random.choice(own.filter(is_like).collect::<Vec<_>>())?),
        2 | 3 => (word.clone(), random.choice(known.filter(is_like).collect::<Vec<_>>())?),
        4 => (word, random.choice(known)?),
        5 => (stretch(&lines, random)?, ""),
        6 => (line.start..line.start, &text[stretch(&lines, random)?]),
        _ => (word, &text[stretch(&words, random)?]),
    };
    Some([&text[..place.start], new, &text[place.end..]].concat())
}

/// `text` with some lines of `other` put between two of its own.
pub fn splice(text: &str, other: &str, random: &mut Rng) -> Option<String> {
    let (before, after) = text.split_at(random.choice(lines(text))?.start);
    Some([before, other[stretch(&lines(other), random)?].trim_end(), "\n", after].concat())
}

/// Words of one kind can often stand for each other: numbers, operators, names, or names with the same prefix.
fn kind(word: &str) -> &str {
    match word.chars().next() {
        Some('0'..='9') => "0",
        Some(first) if is_in_name(first) => word.split_once('.').map_or("a", |(prefix, _)| prefix),
        _ => "+",
    }
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '.')
}

/// Names, numbers and single other characters.
fn words(text: &str) -> Vec<Range<usize>> {
    let mut words: Vec<Range<usize>> = Vec::new();
    for (at, c) in text.char_indices().filter(|(_, c)| !c.is_whitespace()) {
        match words.last_mut() {
            Some(last) if is_in_name(c) && text[..at].ends_with(is_in_name) => last.end += c.len_utf8(),
            _ => words.push(at..at + c.len_utf8()),
        }
    }
    words
}

fn lines(text: &str) -> Vec<Range<usize>> {
    let ranges = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some(*end - line.len()..*end)
    });
    ranges.collect()
}

/// A few neighbouring pieces.
fn stretch(pieces: &[Range<usize>], random: &mut Rng) -> Option<Range<usize>> {
    let (first, most) = (random.choice(0..pieces.len())?, 1 << random.u8(..4));
    Some(pieces[first].start..pieces[(first + random.usize(..most)).min(pieces.len() - 1)].end)
}
