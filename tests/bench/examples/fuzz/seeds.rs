//! What the fuzzer starts from: the project's own files, and the words of its manual.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use airloom::diag::Source;
use airloom::{Dialect, air, ssa};
use airloom_bench::{Result, checkout};

use crate::targets::Language;

const FOLDERS: &[&str] = &["testdata", "docs", "tests/bench/examples/fuzz/seeds"];

/// libFuzzer's bound on a word of the dictionary.
const WORD_BYTES: usize = 64;

/// Adds the seeds to a folder, in which the fuzzer also keeps what it finds.
pub fn write_corpus(language: Language, corpus: &Path) -> Result<()> {
    let mut seeds = texts(FOLDERS, language.extension())?;
    seeds.extend(texts(&[language.tests()], "rs")?.iter().flat_map(|rust| literals(rust)));
    match language {
        Language::Ssa => seeds.extend(texts(FOLDERS, "air")?.iter().filter_map(|text| to_ssa(text))),
        Language::Dialect => {
            let presets = Dialect::presets().map(Dialect::preset).collect::<Result<Vec<_>, _>>()?;
            seeds.extend(presets.iter().filter_map(|preset| Some(preset.source()?.text().to_owned())));
        }
        Language::Wist | Language::Air => {}
    }
    for page in language.pages() {
        let page = fs::read_to_string(checkout("docs").join(page))?;
        let examples = page.split("```").skip(1).step_by(2);
        seeds.extend(examples.filter_map(|example| Some(example.split_once('\n')?.1.to_owned())));
    }
    for (index, seed) in seeds.iter().enumerate() {
        // Mutations of a comment are wasted.
        let is_code = |line: &&str| !line.starts_with([';', '#']) && !line.starts_with("//");
        let code: String = seed.split_inclusive('\n').filter(is_code).collect();
        fs::write(corpus.join(format!("seed-{index}")), code)?;
    }
    Ok(())
}

/// Whatever the language's pages set as code, whole and word by word.
pub fn words(language: Language) -> Result<Vec<String>> {
    let mut words = BTreeSet::new();
    for page in language.pages() {
        let page = fs::read_to_string(checkout("docs").join(page))?.replace("\\|", "|");
        let spans = page.lines().flat_map(|line| line.split('`').skip(1).step_by(2));
        words.extend(spans.flat_map(|span| span.split(' ').chain([span])).map(str::to_owned));
    }
    let characters = ["\n", "\r\n", "\u{feff}", "\u{200d}", "é", "1e999"];
    words.extend(characters.map(str::to_owned));
    let powers = [0, 3, 5, 6, 7, 8, 16, 31, 32, 63, 64].map(|power| 1u128 << power);
    words.extend(powers.iter().flat_map(|power| [power - 1, *power]).map(|number| number.to_string()));
    Ok(words.into_iter().filter(|word| (1..=WORD_BYTES).contains(&word.len())).collect())
}

/// The words in libFuzzer's format.
pub fn dictionary(words: &[String]) -> String {
    let escaped = |word: &String| word.bytes().map(|byte| format!("\\x{byte:02x}")).collect::<String>();
    words.iter().map(|word| format!("\"{}\"\n", escaped(word))).collect()
}

fn to_ssa(text: &str) -> Option<String> {
    let verified = air::verify(air::parse(&Source::new("seed", text)).ok()?).ok()?;
    Some(ssa::Module::from_air(&verified).ok()?.to_string())
}

/// Roughly, the string literals of a Rust file.
fn literals(rust: &str) -> Vec<String> {
    let rust = rust.replace("\\\"", "\0").replace("'\"'", "").replace("\\n", "\n");
    rust.split('"').skip(1).step_by(2).map(|literal| literal.replace('\0', "\"")).collect()
}

/// The files with this extension, at or below these paths, in order.
fn texts(paths: &[&str], extension: &str) -> Result<Vec<String>> {
    let (mut pending, mut files) = (Vec::from_iter(paths.iter().map(|path| checkout(path))), BTreeSet::new());
    if let Some(path) = pending.iter().find(|path| !path.exists()) {
        return Err(format!("there is no {} to take seeds from", path.display()).into());
    }
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            fs::read_dir(path)?.try_for_each(|entry| entry.map(|entry| pending.push(entry.path())))?;
        } else if path.extension().is_some_and(|it| it == extension) {
            files.insert(path);
        }
    }
    files.iter().map(|path| Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())).collect()
}
