//! Golden files under testdata/. `AIRLOOM_BLESS=1` rewrites what they expect. See docs/testing.md.

mod common;

use std::path::Path;
use std::{env, fs};

use airloom::backend::{Native, Options};
use airloom::diag::{Diagnostics, Source};
use airloom::dialect::Dialect;
use airloom::engine::{Engine, Input};
use airloom::front::wist::{HostInput, ValueType};
use airloom::route::Report;
use airloom::runtime::Error;
use airloom::{air, ssa};
use common::configurations::{CONFIGURATIONS, Configuration};
use common::run_file;
use common::session::Session;
use similar::TextDiff;

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

type Stage = fn(&Engine, &File) -> Result<String, Diagnostics>;

/// A folder of testdata/, and the text that `NAME.out` pins for each input in it. The longest match counts.
const STAGES: &[(&str, Stage)] = &[
    ("air", |engine, file| Ok(engine.optimize(file.input())?.module().to_string())),
    ("ssa", |engine, file| Ok(ssa::Module::from_air(&engine.check(file.input())?)?.to_string())),
    ("ssa/text", |_, file| Ok(ssa::parse(&file.source)?.to_string())),
    ("ssa/to_air", |_, file| Ok(ssa::parse(&file.source)?.to_air()?.module().to_string())),
    ("ssa/passes", passes),
    ("mir", |engine, file| Ok(Native::mir(&engine.optimize(file.input())?, &baseline())?)),
    ("asm", |engine, file| Ok(Native::assembly(&engine.optimize(file.input())?, &baseline())?)),
    ("dot", |engine, file| Ok(ssa::Module::from_air(&engine.check(file.input())?)?.dot().to_string())),
];

/// Options under which the code is the same on every host.
fn baseline() -> Options {
    let mut options = Options::default();
    (options.baseline, options.guard_pages, options.verify_each) = (true, false, true);
    options
}

/// SSA after the passes that its `passes:` comment names, or without one, after the whole optimizer.
fn passes(engine: &Engine, file: &File) -> Result<String, Diagnostics> {
    let (mut module, allowed) = (ssa::parse(&file.source)?, engine.backend().capabilities());
    match file.source.text().lines().find_map(|line| line.strip_prefix("; passes: ")) {
        Some(names) => names.split(' ').try_for_each(|name| module.run_pass(name, &allowed))?,
        None => module.optimize(&allowed)?,
    }
    Ok(module.to_string())
}

type Reader = fn(Source) -> Input;

/// A file extension, how the language's comments start, and its way into an engine.
type Language = (&'static str, &'static str, Reader);

const LANGUAGES: &[Language] =
    &[("air", ";", Input::air), ("ssa", ";", Input::ssa), ("wist", "//", wist), ("wat", ";;", Input::wat)];

fn language_of(path: &Path) -> Option<Language> {
    LANGUAGES.iter().copied().find(|language| path.extension() == Some(language.0.as_ref()))
}

fn is_below(folder: &str, path: &Path) -> bool {
    path.starts_with(Path::new("testdata").join(folder))
}

fn stage_of(path: &Path) -> Option<Stage> {
    let stages = STAGES.iter().filter(|stage| is_below(stage.0, path));
    stages.max_by_key(|stage| stage.0.len()).map(|stage| stage.1)
}

/// Wist with the inputs that its lines `// input: NAME TYPE` and `// input: NAME TYPE mutable` declare.
fn wist(source: Source) -> Input {
    let declarations = source.text().lines().filter_map(|line| line.strip_prefix("// input: "));
    let inputs = declarations.map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
        [name, ty] => HostInput::new(name, ValueType::named(ty).unwrap()),
        [name, ty, "mutable"] => HostInput::new(name, ValueType::named(ty).unwrap()).mutable(),
        _ => panic!("`{line}` declares no input"),
    });
    Input::wist(source.clone(), inputs.collect::<Vec<_>>())
}

datatest_stable::harness! {
    // Every file but an editor's, so that one in the wrong folder or with the wrong ending cannot pass unread.
    { test = golden, root = "testdata", pattern = r"(^|/)[^./][^/]*[^~/]$" },
}

fn golden(path: &Path) -> Result<()> {
    // The harness would show an error in its `Debug` form.
    test(path).unwrap_or_else(|error| panic!("{error}"));
    Ok(())
}

fn test(path: &Path) -> Result<()> {
    match (language_of(path), stage_of(path)) {
        (Some((_, comment, input)), Some(emit)) => stage(path, &File::read(path, comment, input)?, emit),
        (Some((_, comment, input)), None) if is_below("run", path) => {
            run(path, &File::read(path, comment, input)?)
        }
        _ if serves_an_input(path)? => Ok(()),
        _ => Err("no test reads this file; see docs/testing.md".into()),
    }
}

/// Whether the test of another file reads this one.
fn serves_an_input(path: &Path) -> Result<bool> {
    let has_input = || LANGUAGES.iter().any(|language| path.with_extension(language.0).is_file());
    Ok(match path.extension().and_then(|it| it.to_str()) {
        Some("wistdialect") => is_named_by_a_sibling(path)?,
        Some("out") => stage_of(path).is_some() && has_input(),
        _ => false,
    })
}

fn is_named_by_a_sibling(dialect: &Path) -> Result<bool> {
    let mention = format!(" dialect: {}", dialect.file_name().unwrap_or_default().display());
    for sibling in fs::read_dir(dialect.with_file_name(""))? {
        let sibling = sibling?.path();
        if language_of(&sibling).is_some() && fs::read_to_string(sibling)?.contains(&mention) {
            return Ok(true);
        }
    }
    Ok(false)
}

struct File {
    /// Without the diagnostics that are pinned at its end.
    source: Source,
    comment: &'static str,
    input: Reader,
    dialect: Dialect,
}

impl File {
    fn read(path: &Path, comment: &'static str, input: Reader) -> Result<File> {
        let (text, pinned) = (fs::read_to_string(path)?, format!("{comment}>"));
        let text: String =
            text.lines().filter(|line| !line.starts_with(&pinned)).flat_map(|it| [it, "\n"]).collect();
        let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let dialect =
            match text.lines().find_map(|line| line.strip_prefix(comment)?.strip_prefix(" dialect: ")) {
                None => Dialect::default(),
                Some(file) if file.ends_with(".wistdialect") => {
                    let text = fs::read_to_string(path.with_file_name(file));
                    Dialect::parse(&Source::new(file, &text.map_err(|cause| format!("{file}: {cause}"))?))?
                }
                Some(preset) => Dialect::preset(preset)?,
            };
        Ok(File { source: Source::new(&name(path), &text), comment, input, dialect })
    }

    fn input(&self) -> Input {
        (self.input)(self.source.clone())
    }

    /// The file as it should read if `configuration` is right. `None` if its dialect rules that out.
    fn as_run_on(&self, configuration: &Configuration) -> Option<String> {
        let mut report = Report::default();
        let program =
            configuration.compile_on(&configuration.engine(&self.dialect)?, self.input(), &mut report);
        let (comment, mut text) = (self.comment, String::new());
        let diagnostics = match program.map_err(Error::from).and_then(Session::new) {
            Err(errors) => {
                // Blessing would otherwise pin the error, and the requests would never run again.
                let is_request = |line: &str| {
                    [" run:", " call:"]
                        .iter()
                        .any(|it| line.trim_start().starts_with(&format!("{comment}{it}")))
                };
                assert!(
                    !self.source.text().lines().any(is_request),
                    "it has lines to run, but is refused:\n{errors}"
                );
                text += self.source.text();
                errors.to_string()
            }
            Ok(mut session) => {
                let mut has_run = false;
                for line in self.source.text().lines() {
                    let request = line.split(" =>").next().unwrap_or(line);
                    let outcome = request
                        .trim_start()
                        .strip_prefix(comment)
                        .and_then(|it| run_file::perform(&mut session, it.trim()));
                    let has_outcome = line.split_once(comment).is_some_and(|(_, rest)| rest.contains("=>"));
                    assert!(
                        outcome.is_some() || !has_outcome,
                        "`{line}` is not run: a request has a line of its own, and starts with `{comment} run:` or `{comment} call:`"
                    );
                    has_run |= outcome.is_some();
                    text +=
                        &outcome.map_or(format!("{line}\n"), |outcome| format!("{request} => {outcome}\n"));
                }
                if !has_run {
                    text +=
                        &format!("{comment} run: => {}\n", run_file::perform(&mut session, "run:").unwrap());
                }
                Diagnostics::from(report.warnings).in_source(&self.source).to_string()
            }
        };
        text.extend(
            diagnostics.lines().map(|line| format!("{comment}> {line}").trim_end().to_owned() + "\n"),
        );
        Some(text)
    }
}

fn run(path: &Path, file: &File) -> Result<()> {
    let mut texts = CONFIGURATIONS.iter().filter_map(|it| Some((&it.name, file.as_run_on(it)?)));
    // A dialect may keep to a backend that this host lacks.
    let Some((first, text)) = texts.next() else { return Ok(()) };
    texts.for_each(|(other, other_text)| assert_same(first, &text, other, &other_text));
    round_trip(path, file)?;
    pin(path, &text)
}

fn stage(path: &Path, file: &File, emit: Stage) -> Result<()> {
    let mut options = Options::default();
    // What is pinned must not depend on the processor that runs the test.
    (options.baseline, options.verify_each) = (true, true);
    let engine = Engine::builder(file.dialect.clone()).options(options).build()?;
    round_trip(path, file)?;
    pin(&path.with_extension("out"), &emit(&engine, file)?)
}

/// AIR that parses prints as text that parses to the same text and instructions, and is as valid.
fn round_trip(path: &Path, file: &File) -> Result<()> {
    let is_air = path.extension().is_some_and(|it| it == "air");
    let Some(module) = air::parse(&file.source).ok().filter(|_| is_air) else { return Ok(()) };
    let printed = module.to_string();
    let again = air::parse(&Source::new("printed.air", &printed))?;
    assert_same("printed once", &printed, "printed twice", &again.to_string());
    let summary = |module: air::Module| {
        let functions = module.declarations().functions();
        let code = functions.flat_map(|(function, ..)| module.code(function));
        let code: String = code.map(|inst| format!("{} {:?}\n", inst.name(), inst.constant())).collect();
        format!("{code}{:?}\n", air::verify(module).err().map(|errors| errors.len()))
    };
    assert_same("written", &summary(module), "printed", &summary(again));
    Ok(())
}

fn pin(path: &Path, found: &str) -> Result<()> {
    let expected = fs::read_to_string(path).unwrap_or_default().replace("\r\n", "\n");
    if expected != found && env::var_os("AIRLOOM_BLESS").is_some_and(|value| value == "1") {
        return Ok(fs::write(path, found)?);
    }
    assert_same(&path.display().to_string(), &expected, "found (AIRLOOM_BLESS=1 accepts it)", found);
    Ok(())
}

fn assert_same(old_name: &str, old: &str, new_name: &str, new: &str) {
    assert!(old == new, "\n{}", TextDiff::from_lines(old, new).unified_diff().header(old_name, new_name));
}
