//! An input file: its language, and what its comments ask for.

use std::fs;
use std::path::Path;

use airloom::air;
use airloom::diag::Source;
use airloom::dialect::Dialect;
use airloom::engine::Input;
use airloom::front::wist::{HostInput, ValueType};

use crate::{Result, assert_same};

type Reader = fn(Source) -> Input;

/// A file extension, how the language's comments start, and its way into an engine.
type Language = (&'static str, &'static str, Reader);

pub const LANGUAGES: &[Language] =
    &[("air", ";", Input::air), ("ssa", ";", Input::ssa), ("wist", "//", wist), ("wat", ";;", Input::wat)];

pub fn language_of(path: &Path) -> Option<Language> {
    LANGUAGES.iter().copied().find(|language| path.extension() == Some(language.0.as_ref()))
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

pub struct File {
    /// Without the diagnostics that are pinned at its end.
    pub source: Source,
    pub comment: &'static str,
    input: Reader,
    pub dialect: Dialect,
}

impl File {
    pub fn read(path: &Path) -> Result<File> {
        let (_, comment, input) = language_of(path).ok_or("no language has this ending")?;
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

    pub fn input(&self) -> Input {
        (self.input)(self.source.clone())
    }

    /// What follows `KEY:` in each comment that has a line of its own and starts so.
    pub fn comments(&self, key: &str) -> impl Iterator<Item = &str> {
        let start = format!("{} {key}:", self.comment);
        self.source
            .text()
            .lines()
            .filter_map(move |line| Some(line.trim_start().strip_prefix(&start)?.trim()))
    }

    /// Whether it has lines to run.
    pub fn has_requests(&self) -> bool {
        self.comments("run").chain(self.comments("call")).next().is_some()
    }

    /// AIR that parses prints as text that parses to the same text and instructions, and is as valid.
    pub fn round_trip(&self) -> Result<()> {
        let is_air = self.source.name().ends_with(".air");
        let Some(module) = air::parse(&self.source).ok().filter(|_| is_air) else { return Ok(()) };
        let printed = module.to_string();
        let again = air::parse(&Source::new("printed.air", &printed))?;
        assert_same("printed once", &printed, "printed twice", &again.to_string());
        let summary = |module: air::Module| {
            let functions = module.declarations().functions();
            let code = functions.flat_map(|(id, ..)| module.code(id).iter().map(move |inst| (id, inst)));
            let code: String =
                code.map(|(id, inst)| format!("{} {:?}\n", inst.name(), module.constant(id, inst))).collect();
            format!("{code}{:?}\n", air::verify(module).err().map(|errors| errors.len()))
        };
        assert_same("written", &summary(module), "printed", &summary(again));
        Ok(())
    }
}
