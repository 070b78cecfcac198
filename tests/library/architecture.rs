//! The source tree keeps the shape that `docs/architecture.md` describes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

fn rust_files(path: &Path) -> Vec<PathBuf> {
    let paths = walkdir::WalkDir::new(path).into_iter().map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension() == Some("rs".as_ref())).collect()
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// The first column of the page's table of modules.
fn documented_order(page: &str) -> Vec<&str> {
    let section = page.split("\n## ").find(|section| section.starts_with("Modules")).unwrap();
    let cells = section.lines().filter_map(|line| line.strip_prefix('|')?.split('|').next());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
}

/// The module that `crate::name` comes from: itself, unless `lib.rs` re-exports it.
fn home<'a>(name: &'a str, lib: &'a str) -> &'a str {
    let mut exports = lib.split("pub use ").skip(1).filter_map(|it| it.split(';').next()?.split_once("::"));
    let is_it =
        |(module, items): &(&str, &str)| *module != "airloom_macros" && words(items).any(|item| item == name);
    exports.find(is_it).map_or(name, |(module, _)| module)
}

#[test]
fn imports_run_one_way() {
    let (page, lib) = (read("docs/architecture.md"), read("src/lib.rs"));
    let order = documented_order(&page);
    let folders =
        fs::read_dir("src").unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    let mut found: Vec<_> =
        folders.map(|path| path.file_name().unwrap().to_str().unwrap().to_owned()).collect();
    let mut listed = order.clone();
    found.sort();
    listed.sort();
    assert_eq!(found, listed, "the folders of src, and the page's modules");

    let mut wrong = Vec::new();
    // The command line is a crate of its own, and a file of unit tests may use any layer.
    for (index, &module) in order.iter().enumerate().filter(|(_, module)| **module != "bin") {
        let is_allowed = |used: &str| {
            order[..=index].contains(&used) && (used != "front" || ["front", "engine"].contains(&module))
        };
        for file in rust_files(&Path::new("src").join(module)).iter().filter(|it| !it.ends_with("tests.rs")) {
            for (number, line) in (1..).zip(read(file).lines()) {
                let paths = line.split("//").next().unwrap().split("crate::").skip(1);
                // An exported macro lies at the root, wherever it is defined.
                let mut names =
                    paths.map(|path| words(path).next().unwrap()).filter(|it| !it.starts_with("__"));
                if !names.all(|name| is_allowed(home(name, &lib))) {
                    wrong.push(format!("{}:{number}: {}", file.display(), line.trim()));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "each must name one module that comes earlier:\n{}", wrong.join("\n"));
}

/// Folders whose files may import each other, since they share one machine, one state or one walk.
const INTERWOVEN: [&str; 6] = [
    "src/backend/interpreter",
    "src/backend/native/jit",
    "src/front/wasm",
    "src/front/wist/check",
    "src/runtime",
    "src/ssa/opt",
];

/// The first word of each path that starts with `super::`, also within braces.
fn named_after_super(text: &str) -> BTreeSet<String> {
    let code = Vec::from_iter(text.lines().map(|line| line.split("//").next().unwrap())).join(" ");
    let mut named = BTreeSet::new();
    for path in code.split("super::").skip(1) {
        let paths = match path.strip_prefix('{') {
            Some(list) => list.split(';').next().unwrap().split(',').collect(),
            None => vec![path],
        };
        named.extend(paths.iter().filter_map(|path| words(path.trim_start()).next()).map(str::to_owned));
    }
    named
}

#[test]
fn the_files_of_a_folder_form_no_circle() {
    let mut folders: BTreeMap<PathBuf, BTreeMap<String, BTreeSet<String>>> = BTreeMap::new();
    for file in ["src", "macros"].map(|folder| rust_files(folder.as_ref())).concat() {
        // A `mod.rs` stands for its folder, among that folder's siblings.
        let module = if file.ends_with("mod.rs") { file.parent().unwrap() } else { &file };
        let name = module.file_stem().unwrap().to_str().unwrap().to_owned();
        let siblings = folders.entry(module.parent().unwrap().to_owned()).or_default();
        siblings.insert(name, named_after_super(&read(&file)));
    }
    folders.retain(|folder, _| !INTERWOVEN.iter().any(|known| folder == Path::new(known)));
    for (folder, mut left) in folders {
        while let Some((leaf, _)) = left.iter().find(|(_, used)| used.iter().all(|it| !left.contains_key(it)))
        {
            left.remove(&leaf.clone());
        }
        assert!(left.is_empty(), "in {}, these lead into a circle: {:?}", folder.display(), left.keys());
    }
}

#[test]
fn every_file_opens_by_saying_its_job() {
    let files = ["src", "macros"].map(|folder| rust_files(folder.as_ref())).concat();
    assert!(files.iter().any(|file| file.ends_with("src/lib.rs")));
    let silent: Vec<_> = files.iter().filter(|file| !read(file).starts_with("//! ")).collect();
    assert!(silent.is_empty(), "these do not open with a `//!` line: {silent:#?}");
}
