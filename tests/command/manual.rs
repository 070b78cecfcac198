//! The manual's examples work. Those in Rust are doctests, and those in TOML are tried by tablegen's tests.
//!
//! A block whose first line is a comment with a file's name is saved under that name, beside the files of
//! `docs/examples`. A `console` block is run there, and `…` in its output stands for any text.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files(folder: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(root().join(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
}

fn copy_of_examples(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    files("docs/examples")
        .for_each(|path| _ = fs::copy(&path, folder.join(path.file_name().unwrap())).unwrap());
    folder
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    files("docs")
        .chain([root().join("README.md")])
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

/// The language and the text of each fenced block.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

fn shell(folder: &Path, command: &str) -> String {
    let binaries = Path::new(env!("CARGO_BIN_EXE_airloom")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), env::var("PATH").unwrap());
    let output = Command::new("sh")
        .args(["-c", &format!("exec 2>&1; {command}")])
        .env("PATH", path)
        .current_dir(folder)
        .output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

fn fits(text: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('…') else { return text == pattern };
    text.strip_prefix(start)
        .is_some_and(|text| (0..=text.len()).filter_map(|at| text.get(at..)).any(|end| fits(end, rest)))
}

#[test]
#[cfg_attr(not(jit_host), ignore = "the examples run native code")]
fn every_example_works_as_shown() {
    examples_work(pages().filter(|(path, _)| !path.ends_with(DOTNET_PAGE)), "manual");
}

const DOTNET_PAGE: &str = "cil.md";

#[test]
#[ignore = "needs Mono and .NET"]
fn every_example_for_dotnet_works_as_shown() {
    let path = root().join("docs").join(DOTNET_PAGE);
    examples_work([(path.clone(), fs::read_to_string(path).unwrap())].into_iter(), "manual-cil");
}

fn examples_work(pages: impl Iterator<Item = (PathBuf, String)>, folder: &str) {
    let examples: String = files("docs/examples").map(|path| fs::read_to_string(path).unwrap()).collect();
    let doctests = fs::read_to_string(root().join("src/manual.rs")).unwrap();
    for (path, page) in pages {
        let (name, folder) = (path.file_name().unwrap().display(), copy_of_examples(folder));
        for (language, text) in blocks(&page) {
            let named = text
                .lines()
                .next()
                .unwrap()
                .split(' ')
                .nth(1)
                .filter(|word| word.ends_with(&format!(".{language}")));
            match (language, named) {
                ("toml" | "text" | "sh", _) | ("c", None) => {}
                ("rust" | "rust,standalone_crate", _) => {
                    assert!(doctests.contains(&format!("/{name}\"")), "add {name} to src/manual.rs")
                }
                ("rust,ignore", _) => {
                    assert!(examples.contains(text), "{name} quotes what no example holds:\n{text}")
                }
                ("console", _) => {
                    for step in format!("\n{text}").trim_end().split("\n$ ").skip(1) {
                        let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
                        let found = shell(&folder, command);
                        assert!(fits(found.trim_end(), expected), "in {name}, `{command}` prints:\n{found}");
                    }
                }
                (_, Some(file)) => fs::write(folder.join(file), text).unwrap(),
                (_, None) => {
                    fs::write(folder.join(format!("example.{language}")), text).unwrap();
                    assert_eq!(shell(&folder, &format!("airloom check example.{language}")), "", "in {name}");
                }
            }
        }
    }
}

#[test]
#[cfg(unix)]
fn every_example_in_the_help_works() {
    let (folder, mut count) = (copy_of_examples("help"), 0);
    for command in ["", "run", "eval", "check", "emit", "build", "wast", "repl", "completions"] {
        let help = shell(&folder, &format!("airloom {command} --help"));
        for example in help.split_once("Examples:\n").unwrap().1.lines().take_while(|line| !line.is_empty()) {
            let printed = shell(&folder, &format!("exec < /dev/null; {example}; echo status $?"));
            assert!(printed.ends_with("status 0\n"), "`{example}` prints:\n{printed}");
            count += 1;
        }
    }
    assert!(count > 9);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        heading.trim_matches(['#', ' ']).to_lowercase().replace(' ', "-").replace(['`', ',', '\''], "")
    };
    for (path, page) in pages() {
        let prose: String = page.split("```").step_by(2).collect();
        for link in prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(
                target.exists() && (heading.is_empty() || has_heading()),
                "{} links to {link}",
                path.display()
            );
        }
    }
}
