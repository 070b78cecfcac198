//! What an assembly needs to change case as Rust does, found by asking Rust. Each is made only for a program that uses it.

use std::sync::LazyLock;

/// The other planes hold ideographs, private characters or nothing.
fn characters() -> impl Iterator<Item = char> {
    ('\0'..'\u{20000}').chain('\u{e0000}'..'\u{f0000}')
}

/// A line for each character outside ASCII that changes, with it and what it becomes.
fn changes<Changed: Iterator<Item = char>>(change: fn(char) -> Changed) -> String {
    let changing = characters().filter(|&it| !it.is_ascii() && change(it).ne([it]));
    changing.flat_map(|it| ['\n', it].into_iter().chain(change(it))).chain(['\n']).collect()
}

/// Whether a sigma between a letter and this text ends a word.
fn sigma_is_final(after: &[char]) -> bool {
    String::from_iter(['a', 'Σ'].iter().chain(after)).to_lowercase().starts_with("aς")
}

pub static LOWER: LazyLock<String> = LazyLock::new(|| changes(char::to_lowercase));
pub static UPPER: LazyLock<String> = LazyLock::new(|| changes(char::to_uppercase));

/// The characters that a word goes on with.
pub static CASED: LazyLock<String> =
    LazyLock::new(|| characters().filter(|&it| !sigma_is_final(&[it])).collect());

/// Those that neither end a word nor go on with it.
pub static IGNORABLE: LazyLock<String> = LazyLock::new(|| {
    characters().filter(|&it| !sigma_is_final(&[it, 'a']) && sigma_is_final(&[it])).collect()
});
